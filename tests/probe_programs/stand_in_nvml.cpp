#include "stand_in_nvml.hpp"

#include <cstdio>

namespace retime::probe_programs::testing {

NvmlState& nvml_state() {
    static NvmlState state;
    return state;
}

namespace {

enum Status {
    success = 0,
    invalid_argument = 2,
    not_supported = 3,
    not_found = 6,
    insufficient_size = 7,
    driver_not_loaded = 9,
};

template <typename Value>
Status give(const std::optional<Value>& value, Value* answer) {
    if (!value) return not_supported;
    *answer = *value;
    return success;
}

Status give(const char* text, char* answer, unsigned size) {
    std::snprintf(answer, size, "%s", text);
    return success;
}

}  // namespace

extern "C" {

int nvmlInit_v2() {
    return nvml_state().driver_loaded ? success : driver_not_loaded;
}

int nvmlShutdown() {
    return success;
}

int nvmlSystemGetDriverVersion(char* version, unsigned size) {
    return give("535.104.05", version, size);
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* pci, void** card) {
    *card = &nvml_state();
    return nvml_state().pci == pci ? success : not_found;
}

int nvmlDeviceGetIndex(NvmlState* card, unsigned* index) {
    return give<unsigned>(card->smi_index, index);
}

int nvmlDeviceGetUUID(NvmlState*, char* uuid, unsigned size) {
    return give("GPU-from-nvml", uuid, size);
}

// Only the oldest form, as on the last drivers for Fermi.
int nvmlDeviceGetComputeRunningProcesses(NvmlState* card, unsigned* count, void*) {
    const unsigned room = *count;
    const Status status = give(card->compute_processes, count);
    return *count > room ? insufficient_size : status;
}

int nvmlDeviceGetUtilizationRates(NvmlState* card, unsigned* gpu_and_memory) {
    if (!card->busy_percent) return not_supported;
    gpu_and_memory[0] = card->busy_percent();
    gpu_and_memory[1] = 0;
    return success;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(NvmlState* card, unsigned long long* reasons) {
    return give(card->throttle_reasons, reasons);
}

int nvmlDeviceGetClockInfo(NvmlState* card, int clock, unsigned* megahertz) {
    constexpr int multiprocessor_clock = 1;
    constexpr int memory_clock = 2;
    if (clock == memory_clock) return give(card->memory_megahertz, megahertz);
    if (clock != multiprocessor_clock) return invalid_argument;
    return give(card->clock_megahertz, megahertz);
}

int nvmlDeviceGetMigMode(NvmlState* card, unsigned* now, unsigned* after_reset) {
    give(card->mig_mode, after_reset);
    return give(card->mig_mode, now);
}

}  // extern "C"

}  // namespace retime::probe_programs::testing
