// Decides whether a figure is the card's own speed, or that of a shared or slowed card.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "probe_programs/backend.hpp"
#include "probe_programs/nvml.hpp"
#include "probe_programs/sampling.hpp"

namespace retime::kernels {

// Who else was on the card before the probe.
struct Company {
    std::optional<unsigned> compute_processes;
    std::optional<unsigned> busy_percent;
};

// Call before opening the card. One that looks busy is given 0.6 s to calm down, because NVML's
// figure still includes the tasks that were paused for the probe.
Company await_quiet(const NvmlCard& nvml);

// Call with the card still open.
void judge_company(const Company& before, const NvmlCard& nvml, Remarks& remarks);

// Call these two straight after a kernel, while its load still shows.
void judge_throttling(const NvmlCard& nvml, const Peaks& peaks, Remarks& remarks);
void judge_share_of_peak(double fp32_rate, const NvmlCard& nvml, const Peaks& peaks,
                         Remarks& remarks);

void judge_samples(const std::string& kernel, const Sampled& sampled, Remarks& remarks);

}  // namespace retime::kernels
