// What both probe programs do: list the devices, or measure one.
#pragma once

#include <string>
#include <vector>

#include "probe_programs/backend.hpp"
#include "probe_programs/nvidia.hpp"
#include "probe_programs/sampling.hpp"

namespace retime::probe_programs {

// FP32, FP64 and memory bandwidth, each with its output checked. Throws if FP32 cannot be measured.
// A failure of another kernel costs only its figure, and leaves a warning.
Measurement measure(Card& card, const NvmlCard& nvml, const SamplingPolicy& policy);

struct Reply {
    int exit_code = 0;
    std::string json;
    std::unique_ptr<Card> card;  // still open, if one was measured
};

Reply answer(Backend& backend, const std::vector<std::string>& arguments,
             const SamplingPolicy& policy = {});

// The whole of main(). Whatever the driver prints goes to standard error. It leaves the card for
// the operating system to close: drivers are slow to do that, and some crash or hang in it.
[[noreturn]] void run_program(Backend& backend, int argc, char** argv);

}  // namespace retime::probe_programs
