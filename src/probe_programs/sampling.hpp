// The sampling loop: size the launches, warm up until the rate stops rising, then sample until
// the median is sure or the time is up.
#pragma once

#include <cstdint>
#include <functional>

#include "probe_programs/backend.hpp"

namespace retime::probe_programs {

// Runs a kernel once, and returns its time by the card's own timer.
using Launch = std::function<Seconds(std::uint32_t groups)>;

Seconds steady_now();
void sleep_for(Seconds time);

struct SamplingPolicy {
    Seconds launch{0.012};  // long beside the launch overhead, short beside a display watchdog
    Seconds least_warm_up{0.1};
    Seconds most_warm_up{0.2};
    Seconds deadline{0.35};  // warm-up included
    unsigned wanted_samples = 10;
    double wanted_error = 0.005;  // the median's relative standard error
    std::function<Seconds()> host_clock = steady_now;
    std::function<void(Seconds)> sleep = sleep_for;
};

enum class Timer { card, host };

struct Sampled {
    double groups_per_second = 0;  // the median
    double noise = 0;              // a relative standard deviation
    unsigned samples = 0;
    Timer timer = Timer::card;     // the host's, where that shows the card's to be wrong
    bool clocks_disagree = false;  // and it is not certain which of them timed the work alone
};

// Launches are multiples of `granule` groups, so that no compute unit idles at the end of one.
// Throws if neither clock can time them.
Sampled sample(const Launch& launch, std::uint32_t granule, const SamplingPolicy& policy);

}  // namespace retime::probe_programs
