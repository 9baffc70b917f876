// The work that both back ends give a card, and the checksums that prove it was done.
//
// A launch is a number of equal groups of threads. Every thread adds its result to a table of
// sums, whose total the host knows in closed form. nvcc reads this header as C++17.
#pragma once

#include <cstdint>

namespace retime::kernels {

// The FMA kernel. Each lane runs independent chains, and chain c of lane i starts at i + c. A step
// is x = x * up + up, then x = x * down + down, which adds exactly 1.5 whether or not the card
// fuses. The factors are arguments, so that no compiler can fold the steps.
constexpr std::uint32_t fma_chains = 12;  // CPUs need ten to hide latency, and have 16 registers
constexpr std::uint32_t fma_steps_per_round = 16;
constexpr std::uint32_t fmas_per_round = fma_chains * fma_steps_per_round * 2;
constexpr double fma_up = 2.0;
constexpr double fma_down = 0.5;

// The read kernel. Each group sums one tile of a buffer whose word i is
// (i % pattern_period) * pattern_factor. The period is prime, so that tiles differ.
constexpr std::uint32_t tile_bytes = 128 * 1024;
constexpr std::uint32_t tile_words = tile_bytes / sizeof(std::uint32_t);
constexpr std::uint32_t pattern_period = 65521;
constexpr std::uint32_t pattern_factor = 2654435761;

constexpr std::uint32_t gpu_group_size = 256;

// Enough that threads seldom wait for the same sum, and few enough to stay in the cache.
constexpr std::uint32_t sum_slots = 16384;

// What one group of the FMA kernel adds to the checksum.
std::uint32_t fma_checksum(std::uint32_t lanes, std::uint32_t rounds);

// The checksum of reading tiles in order from the first, wrapping at the end of the buffer.
std::uint32_t read_checksum(std::uint64_t tiles_read, std::uint32_t buffer_tiles);

}  // namespace retime::kernels
