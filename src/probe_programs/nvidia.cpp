#include "probe_programs/nvidia.hpp"

#include <dlfcn.h>

#include <array>

namespace retime::probe_programs {
namespace {

// nvml.h is missing from many toolkits, so the little that is needed of its ABI is stated here.
constexpr int success = 0;
constexpr int insufficient_size = 7;
constexpr int function_not_found = 13;
constexpr int multiprocessor_clock = 1;
constexpr int memory_clock = 2;
constexpr unsigned text_size = 96;

struct Utilization {
    unsigned gpu;
    unsigned memory;
};

// FMAs that one multiprocessor completes each clock; 0 where products of one capability differ.
struct Lanes {
    unsigned capability;
    unsigned fp32;
    unsigned fp64;
};

constexpr auto lanes_by_capability = std::to_array<Lanes>({
    {20, 32, 0},    {21, 48, 4},                                  // Fermi
    {30, 192, 8},   {32, 192, 8},  {35, 192, 0},  {37, 192, 64},  // Kepler
    {50, 128, 4},   {52, 128, 4},  {53, 128, 4},                  // Maxwell
    {60, 64, 32},   {61, 128, 4},  {62, 128, 4},                  // Pascal
    {70, 64, 32},   {72, 64, 0},   {75, 64, 2},                   // Volta, Turing
    {80, 64, 32},   {86, 128, 2},  {87, 128, 0},  {89, 128, 2},   // Ampere, Ada
    {90, 128, 64},                                                // Hopper
    {100, 128, 64}, {103, 128, 0}, {120, 128, 2}, {121, 128, 2},  // Blackwell
});

}  // namespace

Peaks nvidia_peaks(unsigned capability, unsigned multiprocessors, double clock_hertz) {
    const auto peak = [&](unsigned lanes) {
        const double rate = 2.0 * lanes * multiprocessors * clock_hertz;
        return rate > 0 ? std::optional(rate) : std::nullopt;
    };
    for (const Lanes& lanes : lanes_by_capability) {
        if (lanes.capability == capability) {
            return {.fp32 = peak(lanes.fp32), .fp64 = peak(lanes.fp64), .clock_hertz = clock_hertz};
        }
    }
    return {.clock_hertz = clock_hertz};
}

template <typename... Arguments>
int NvmlCard::call(const char* function, Arguments... arguments) const {
    void* const address = library_ ? dlsym(library_, function) : nullptr;
    if (!address) return function_not_found;
    return reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
}

template <typename Answer, typename... Arguments>
std::optional<Answer> NvmlCard::ask(const char* function, Arguments... arguments) const {
    Answer answer{};
    if (!handle_ || call(function, handle_, arguments..., &answer) != success) return std::nullopt;
    return answer;
}

NvmlCard::NvmlCard(const Device& device) {
    if (device.vendor != "nvidia" || !device.pci) return;
    library_ = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (call("nvmlInit_v2") != success) library_ = nullptr;
    const std::string address = *device.pci + ".0";
    if (call("nvmlDeviceGetHandleByPciBusId_v2", address.c_str(), &handle_) != success) {
        handle_ = nullptr;
    }
}

NvmlCard::~NvmlCard() {
    call("nvmlShutdown");
}

std::optional<unsigned> NvmlCard::smi_index() const {
    return ask<unsigned>("nvmlDeviceGetIndex");
}

std::optional<std::string> NvmlCard::uuid() const {
    std::array<char, text_size> text{};
    if (!handle_ || call("nvmlDeviceGetUUID", handle_, text.data(), text_size) != success) {
        return std::nullopt;
    }
    return text.data();
}

std::optional<std::string> NvmlCard::driver_version() const {
    std::array<char, text_size> text{};
    if (call("nvmlSystemGetDriverVersion", text.data(), text_size) != success) return std::nullopt;
    return text.data();
}

// Only the count is asked for: the records change size between drivers, and their process ids
// mean nothing inside a container.
std::optional<unsigned> NvmlCard::compute_processes() const {
    if (!handle_ || is_sliced()) return std::nullopt;
    for (const char* function :
         {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses"}) {
        unsigned count = 0;
        const int status = call(function, handle_, &count, static_cast<void*>(nullptr));
        if (status == success || status == insufficient_size) return count;
    }
    return std::nullopt;
}

std::optional<unsigned> NvmlCard::busy_percent() const {
    const auto utilization = ask<Utilization>("nvmlDeviceGetUtilizationRates");
    if (!utilization) return std::nullopt;
    return utilization->gpu;
}

std::optional<std::uint64_t> NvmlCard::throttle_reasons() const {
    return ask<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons");
}

std::optional<double> NvmlCard::clock_hertz() const {
    return hertz_of(multiprocessor_clock);
}

std::optional<double> NvmlCard::memory_clock_hertz() const {
    return hertz_of(memory_clock);
}

bool NvmlCard::is_sliced() const {
    unsigned now = 0;
    unsigned after_reset = 0;
    return call("nvmlDeviceGetMigMode", handle_, &now, &after_reset) == success && now != 0;
}

std::optional<double> NvmlCard::hertz_of(int clock) const {
    const auto megahertz = ask<unsigned>("nvmlDeviceGetClockInfo", clock);
    if (megahertz.value_or(0) == 0) return std::nullopt;
    return *megahertz * 1e6;
}

}  // namespace retime::probe_programs
