#include "probe_programs/workload.hpp"

namespace retime::kernels {
namespace {

// 0 + 1 + ... + (count - 1)
std::uint64_t sum_below(std::uint64_t count) {
    return count * (count - 1) / 2;
}

std::uint64_t sum_of_first_tiles(std::uint64_t tiles) {
    const std::uint64_t words = tiles * tile_words;
    const std::uint64_t periods = words / pattern_period;
    return (periods * sum_below(pattern_period) + sum_below(words % pattern_period)) *
           pattern_factor;
}

}  // namespace

std::uint32_t fma_checksum(std::uint32_t lanes, std::uint32_t rounds) {
    const std::uint64_t starts = fma_chains * sum_below(lanes) + lanes * sum_below(fma_chains);
    const std::uint64_t gain_per_chain = std::uint64_t{rounds} * fma_steps_per_round * 3 / 2;
    return static_cast<std::uint32_t>(starts + gain_per_chain * fma_chains * lanes);
}

std::uint32_t read_checksum(std::uint64_t tiles_read, std::uint32_t buffer_tiles) {
    const std::uint64_t passes = tiles_read / buffer_tiles;
    return static_cast<std::uint32_t>(passes * sum_of_first_tiles(buffer_tiles) +
                                      sum_of_first_tiles(tiles_read % buffer_tiles));
}

}  // namespace retime::kernels
