// Runs the three kernels on one card.
#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "probe_programs/program.hpp"
#include "probe_programs/warnings.hpp"
#include "probe_programs/workload.hpp"

namespace retime::probe_programs {
namespace {

constexpr std::uint64_t largest_buffer = std::uint64_t{1} << 30;
constexpr std::uint64_t smallest_buffer = std::uint64_t{32} << 20;

struct Kernel {
    std::string name;
    double work_per_group;
    std::optional<double> peak;
    std::function<Seconds(std::uint64_t groups_done, std::uint32_t groups)> run;
    std::function<std::uint32_t(std::uint64_t groups_done)> checksum;
};

// A group must be long beside its own start and end, and short beside a launch. Most GPUs run
// FP64 at a small fraction of their FP32 rate, and a CPU is slow to start a group.
std::uint32_t rounds_per_group(const DeviceLimits& limits, Precision precision) {
    if (limits.is_cpu) return 512;
    return precision == Precision::fp32 ? 64 : 16;
}

Kernel fma_kernel(Card& card, Precision precision) {
    const DeviceLimits limits = card.limits();
    const bool single = precision == Precision::fp32;
    const std::uint32_t lanes = single ? limits.fp32_lanes : limits.fp64_lanes;
    const std::uint32_t rounds = rounds_per_group(limits, precision);
    return {
        .name = single ? "FP32" : "FP64",
        .work_per_group = 2.0 * fmas_per_round * rounds * lanes,
        .peak = single ? limits.peaks.fp32 : limits.peaks.fp64,
        .run = [=, &card](std::uint64_t,
                          std::uint32_t groups) { return card.run_fma(precision, groups, rounds); },
        .checksum =
            [=](std::uint64_t groups_done) {
                return static_cast<std::uint32_t>(groups_done * fma_checksum(lanes, rounds));
            },
    };
}

// Each launch goes on where the last one stopped, so that even a short one misses the cache.
Kernel read_kernel(Card& card, std::uint32_t tiles) {
    return {
        .name = "memory",
        .work_per_group = tile_bytes,
        .peak = card.limits().peaks.memory,
        .run =
            [=, &card](std::uint64_t groups_done, std::uint32_t groups) {
                return card.run_read(static_cast<std::uint32_t>(groups_done % tiles), groups);
            },
        .checksum = [=](std::uint64_t groups_done) { return read_checksum(groups_done, tiles); },
    };
}

// The number of tiles filled, or nothing if no buffer well beyond the cache fits.
std::optional<std::uint32_t> fill_largest_buffer(Card& card) {
    const DeviceLimits limits = card.limits();
    const std::uint64_t least = std::clamp(4 * limits.cache_bytes, smallest_buffer, largest_buffer);
    for (auto bytes = std::min(limits.spare_bytes, largest_buffer); bytes >= least; bytes /= 2) {
        const auto tiles = static_cast<std::uint32_t>(bytes / tile_bytes);
        if (card.fill_buffer(tiles)) return tiles;
    }
    return std::nullopt;
}

// Throws if the kernel's output is wrong.
Sampled sample_checked(Card& card, const Kernel& kernel, const SamplingPolicy& policy) {
    std::uint64_t groups_done = 0;
    const auto launch = [&](std::uint32_t groups) {
        return kernel.run(std::exchange(groups_done, groups_done + groups), groups);
    };
    card.clear_sums();
    const Sampled sampled = sample(launch, card.limits().compute_units, policy);
    const std::vector<std::uint32_t> sums = card.sums();
    if (std::accumulate(sums.begin(), sums.end(), 0U) != kernel.checksum(groups_done)) {
        throw std::runtime_error("the " + kernel.name + " kernel gave a wrong result");
    }
    return sampled;
}

Measurement run_each_kernel(Card& card, const NvmlCard& nvml, const SamplingPolicy& policy) {
    const DeviceLimits limits = card.limits();
    Measurement result;
    Messages& messages = result.messages;

    const auto result_of = [&](const Kernel& kernel) {
        const Sampled sampled = sample_checked(card, kernel, policy);
        judge_throttling(nvml, limits.peaks, messages);
        judge_samples(kernel.name, sampled, messages);
        return KernelResult{sampled.groups_per_second * kernel.work_per_group, sampled.noise,
                            sampled.samples, kernel.peak};
    };
    const auto warn_on_failure = [&](const auto& step) {
        try {
            step();
        } catch (const std::runtime_error& failure) {
            messages.warnings.emplace_back(failure.what());
        }
    };

    result.fp32 = result_of(fma_kernel(card, Precision::fp32));
    judge_share_of_peak(result.fp32->rate, nvml, limits.peaks, messages);

    warn_on_failure([&] {
        if (limits.fp64_lanes > 0) {
            result.fp64 = result_of(fma_kernel(card, Precision::fp64));
        } else {
            messages.notes.emplace_back("no FP64");
        }
    });
    warn_on_failure([&] {
        if (const auto tiles = fill_largest_buffer(card)) {
            result.memory = result_of(read_kernel(card, *tiles));
            judge_memory_clock(nvml, limits.peaks, *result.memory, messages);
        } else {
            messages.notes.emplace_back("too little free memory to measure its bandwidth");
        }
    });
    return result;
}

// An idle clock looks as steady as a working one. Only a later look, of a few launches, shows it.
bool has_sped_up(Card& card, const Measurement& earlier, SamplingPolicy policy) {
    constexpr double beyond_noise = 1.25;
    // A kernel that failed may have lost the card, and has left its warning.
    if (!earlier.messages.warnings.empty() && !(earlier.fp64 && earlier.memory)) return false;
    policy.most_warm_up = std::min(policy.most_warm_up, 2 * policy.launch);
    policy.deadline = Seconds::zero();
    const Kernel kernel = fma_kernel(card, Precision::fp32);
    const double rate =
        sample_checked(card, kernel, policy).groups_per_second * kernel.work_per_group;
    return rate > beyond_noise * earlier.fp32.value().rate;
}

}  // namespace

Measurement measure(Card& card, const NvmlCard& nvml, const SamplingPolicy& policy) {
    Measurement result = run_each_kernel(card, nvml, policy);
    if (!has_sped_up(card, result, policy)) return result;
    result = run_each_kernel(card, nvml, policy);
    if (has_sped_up(card, result, policy)) {
        result.messages.warnings.emplace_back("the card was still getting faster");
    }
    return result;
}

}  // namespace retime::probe_programs
