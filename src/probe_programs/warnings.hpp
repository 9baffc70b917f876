// Decides whether a figure is the card's own speed, or that of a shared or slowed card.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "probe_programs/backend.hpp"
#include "probe_programs/nvidia.hpp"
#include "probe_programs/sampling.hpp"

namespace retime::probe_programs {

// Who else was on the card before the probe.
struct OtherLoad {
    std::optional<unsigned> compute_processes;
    std::optional<unsigned> busy_percent;
};

// Call before opening the card. A card that looks busy is given 2.2 s to calm down, because NVML's
// figure can include the tasks that were paused for the probe for two periods of 1 s.
OtherLoad await_quiet(const NvmlCard& nvml, const SamplingPolicy& policy);

// Call with the card still open.
void judge_other_load(const OtherLoad& before, const NvmlCard& nvml, Messages& messages);

// Call these three straight after a kernel, while its load still shows.
void judge_throttling(const NvmlCard& nvml, const Peaks& peaks, Messages& messages);
void judge_share_of_peak(double fp32_rate, const NvmlCard& nvml, const Peaks& peaks,
                         Messages& messages);
void judge_memory_clock(const NvmlCard& nvml, const Peaks& peaks, KernelResult& memory,
                        Messages& messages);

void judge_samples(const std::string& kernel, const Sampled& sampled, Messages& messages);

}  // namespace retime::probe_programs
