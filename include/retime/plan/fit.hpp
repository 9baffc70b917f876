// Whether an app version holds code that a card can run.
#pragma once

#include <vector>

#include "retime/model/gpu_code.hpp"

namespace retime::plan {

// `files` are all of the version's, the main program first. `capability` is 61 for 6.1, and
// `driver_cuda_version` 12020 for 12.2; each is 0 if unknown. Any doubt gives Fit::unknown.
Verdict judge_fit(const std::vector<GpuCode>& files, int capability, int driver_cuda_version);

}  // namespace retime::plan
