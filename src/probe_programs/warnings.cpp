#include "probe_programs/warnings.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

namespace retime::probe_programs {
namespace {

// A desktop alone can keep a card at its idle clock busy for a third of the time.
constexpr unsigned busy_with_graphics = 60;
constexpr unsigned busy_with_compute = 10;

constexpr double lowest_warm_clock = 0.75;    // of the nominal one
constexpr double lowest_share_of_peak = 0.6;  // Kepler reaches two thirds, a shared card half
constexpr double highest_noise = 0.05;
constexpr double lowest_card_share = 0.5;
constexpr double highest_card_share = 1.1;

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

OtherLoad await_quiet(const NvmlCard& nvml) {
    constexpr std::chrono::milliseconds pause{50};
    for (int pauses_left = 12;; --pauses_left) {
        const OtherLoad other_load{nvml.compute_processes(), nvml.busy_percent()};
        if (pauses_left == 0 || !other_load.busy_percent || !is_busy(other_load)) return other_load;
        std::this_thread::sleep_for(pause);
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

void judge_samples(const std::string& kernel, const Sampled& sampled, Messages& messages) {
    if (sampled.noise > highest_noise) {
        messages.warnings.push_back("the " + kernel + " samples vary by " + percent(sampled.noise));
    }
    if (sampled.card_share < lowest_card_share || sampled.card_share > highest_card_share) {
        add_once(messages.warnings,
                 "the card's timer disagrees with the host's: the card is shared, or the driver "
                 "is at fault");
    }
}

}  // namespace retime::probe_programs
