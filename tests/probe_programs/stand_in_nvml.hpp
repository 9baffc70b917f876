// Controls a stand-in for libnvidia-ml.so.1. A test links it, so the probe's dlopen finds it
// already loaded. An empty value is answered with "not supported".
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace retime::probe_programs::testing {

struct NvmlState {
    bool driver_loaded = true;
    std::string pci = "0000:65:00.0";
    unsigned smi_index = 3;
    std::optional<unsigned> compute_processes = 0;
    std::function<unsigned()> busy_percent = [] { return 0U; };
    std::optional<unsigned long long> throttle_reasons = 0;
    std::optional<unsigned> clock_megahertz;
    std::optional<unsigned> memory_megahertz;
    std::optional<unsigned> mig_mode;
};

NvmlState& nvml_state();

}  // namespace retime::probe_programs::testing
