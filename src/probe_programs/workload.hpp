// The work that both back ends give a card, and the checksums that prove it was done.
//
// A launch is a number of equal groups of threads. Every thread adds its result to a table of
// sums, whose total the host knows in closed form. nvcc reads this header as C++17.
#pragma once

#include <cstdint>

namespace retime::probe_programs {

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

// 0 + 1 + ... + (count - 1)
constexpr std::uint64_t sum_below(std::uint64_t count) {
    return count * (count - 1) / 2;
}

// What one group of the FMA kernel adds to the checksum.
constexpr std::uint32_t fma_checksum(std::uint32_t lanes, std::uint32_t rounds) {
    const std::uint64_t starts = fma_chains * sum_below(lanes) + lanes * sum_below(fma_chains);
    const std::uint64_t gain_per_chain = std::uint64_t{rounds} * fma_steps_per_round * 3 / 2;
    return static_cast<std::uint32_t>(starts + gain_per_chain * fma_chains * lanes);
}

constexpr std::uint64_t sum_of_first_tiles(std::uint64_t tiles) {
    const std::uint64_t words = tiles * tile_words;
    const std::uint64_t periods = words / pattern_period;
    return (periods * sum_below(pattern_period) + sum_below(words % pattern_period)) *
           pattern_factor;
}

// The checksum of reading tiles in order from the first, wrapping at the end of the buffer.
constexpr std::uint32_t read_checksum(std::uint64_t tiles_read, std::uint32_t buffer_tiles) {
    const std::uint64_t passes = tiles_read / buffer_tiles;
    return static_cast<std::uint32_t>(passes * sum_of_first_tiles(buffer_tiles) +
                                      sum_of_first_tiles(tiles_read % buffer_tiles));
}

}  // namespace retime::probe_programs
