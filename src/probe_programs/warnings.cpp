#include "probe_programs/warnings.hpp"

#include <algorithm>
#include <cmath>

namespace retime::probe_programs {
namespace {

// A desktop alone can keep a card at its idle clock busy for a third of the time.
constexpr unsigned busy_with_graphics = 60;
constexpr unsigned busy_with_compute = 10;

constexpr double lowest_warm_clock = 0.75;    // of the nominal one
constexpr double lowest_share_of_peak = 0.6;  // Kepler reaches two thirds, a shared card half
constexpr double highest_noise = 0.05;
constexpr double highest_idle_clock = 1.0 / 3;
constexpr double lowest_working_memory_clock = 0.75;

std::string percent(double fraction) {
    return std::to_string(std::lround(100 * fraction)) + '%';
}

void add_once(std::vector<std::string>& messages, const std::string& message) {
    if (std::find(messages.begin(), messages.end(), message) == messages.end()) {
        messages.push_back(message);
    }
}

bool computes(const OtherLoad& other_load) {
    return other_load.compute_processes.value_or(0) > 0;
}

// Browsers and remote desktops hold compute contexts that they do not use.
bool is_busy(const OtherLoad& other_load) {
    if (!other_load.busy_percent) return computes(other_load);
    return *other_load.busy_percent >=
           (computes(other_load) ? busy_with_compute : busy_with_graphics);
}

std::optional<double> share_of_clock(const NvmlCard& nvml, const Peaks& peaks) {
    const auto hertz = nvml.clock_hertz();
    if (!hertz || peaks.clock_hertz <= 0) return std::nullopt;
    return *hertz / peaks.clock_hertz;
}

}  // namespace

OtherLoad await_quiet(const NvmlCard& nvml, const SamplingPolicy& policy) {
    constexpr Seconds pause{0.05};
    for (int pauses_left = 44;; --pauses_left) {
        const OtherLoad other_load{nvml.compute_processes(), nvml.busy_percent()};
        if (pauses_left == 0 || !other_load.busy_percent || !is_busy(other_load)) return other_load;
        policy.sleep(pause);
    }
}

void judge_other_load(const OtherLoad& before, const NvmlCard& nvml, Messages& messages) {
    const unsigned expected = before.compute_processes.value_or(0) + 1;  // the probe is one
    if (is_busy(before)) {
        messages.warnings.emplace_back("another process is using the card");
    } else if (!before.compute_processes) {
        messages.notes.emplace_back("could not tell whether other processes use the card");
    } else if (nvml.compute_processes().value_or(0) > expected) {
        messages.warnings.emplace_back("another process began to use the card");
    } else if (computes(before)) {
        messages.notes.emplace_back("another process has the card open, but was idle");
    }
}

void judge_throttling(const NvmlCard& nvml, const Peaks& peaks, Messages& messages) {
    const auto reasons = nvml.throttle_reasons();
    if (!reasons) {
        add_once(messages.notes, "could not tell whether the card is throttled");
        return;
    }
    // Cards trim their boost at the temperature target all day; only a deep cut is a fault.
    const bool overheats = (*reasons & throttle::software_thermal) &&
                           share_of_clock(nvml, peaks).value_or(0) < lowest_warm_clock;
    if (overheats || (*reasons & throttle::hardware_thermal)) {
        add_once(messages.warnings, "the card is throttled: it is too hot");
    } else if (*reasons & throttle::power_brake) {
        add_once(messages.warnings, "the card is throttled: the power supply told it to slow down");
    } else if (*reasons & throttle::hardware_slowdown) {
        add_once(messages.warnings, "the card is throttled: it is too hot or short of power");
    } else if (*reasons & throttle::power_cap) {
        add_once(messages.notes, "the card reached its power limit");
    } else if (!(*reasons & throttle::owners_setting) &&
               share_of_clock(nvml, peaks).value_or(1) < highest_idle_clock) {
        add_once(messages.warnings, "the card stayed at its idle clock");
    }
}

// Catches the steady competitor that NVML cannot see. A low clock alone is no reason to warn:
// a card that its owner has capped is just as slow for BOINC.
void judge_share_of_peak(double fp32_rate, const NvmlCard& nvml, const Peaks& peaks,
                         Messages& messages) {
    if (!peaks.fp32) return;
    const double share = fp32_rate / (*peaks.fp32 * share_of_clock(nvml, peaks).value_or(1));
    if (share < lowest_share_of_peak) {
        messages.warnings.push_back("FP32 reached only " + percent(share) +
                                    " of what the card's clock allows");
    }
}

// GeForce cards compute in power state P2, which lowers the memory's clock by up to a seventh.
void judge_memory_clock(const NvmlCard& nvml, const Peaks& peaks, KernelResult& memory,
                        Messages& messages) {
    const auto hertz = nvml.memory_clock_hertz();
    if (!hertz || !memory.peak || peaks.memory_clock_hertz <= 0) return;
    const double share = *hertz / peaks.memory_clock_hertz;
    if (share < lowest_working_memory_clock || share > 0.99) return;
    *memory.peak *= share;
    messages.notes.push_back("while the card computes, its memory runs at " + percent(share) +
                             " of the rated clock");
}

void judge_samples(const std::string& kernel, const Sampled& sampled, Messages& messages) {
    if (sampled.noise > highest_noise) {
        messages.warnings.push_back("the " + kernel + " samples vary by " + percent(sampled.noise));
    }
    if (sampled.clocks_disagree) {
        add_once(messages.warnings,
                 "the card's timer disagrees with the host's: the card is shared, or the driver "
                 "is at fault");
    } else if (sampled.timer == Timer::host) {
        add_once(messages.notes, "the driver's timer is wrong, so the host's clock was used");
    }
}

}  // namespace retime::probe_programs
