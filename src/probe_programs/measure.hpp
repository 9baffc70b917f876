// Measures one card: FP32, FP64 and memory bandwidth, each with its output checked.
#pragma once

#include "probe_programs/backend.hpp"
#include "probe_programs/nvml.hpp"
#include "probe_programs/sampling.hpp"

namespace retime::kernels {

// Throws if FP32 cannot be measured. A failure of another kernel costs only its figure, and
// leaves a doubt.
Measurement measure(Card& card, const NvmlCard& nvml, const SamplingPolicy& policy);

}  // namespace retime::kernels
