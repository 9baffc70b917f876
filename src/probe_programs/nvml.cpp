#include "probe_programs/nvml.hpp"

#include <dlfcn.h>

#include <array>

namespace retime::kernels {
namespace {

// nvml.h is missing from many toolkits, so the little that is needed of its ABI is stated here.
constexpr int success = 0;
constexpr int insufficient_size = 7;
constexpr int function_not_found = 13;
constexpr int multiprocessor_clock = 1;
constexpr unsigned text_size = 96;

struct Utilization {
    unsigned gpu;
    unsigned memory;
};

}  // namespace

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
    if (!handle_) return std::nullopt;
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
    const auto megahertz = ask<unsigned>("nvmlDeviceGetClockInfo", multiprocessor_clock);
    if (megahertz.value_or(0) == 0) return std::nullopt;
    return *megahertz * 1e6;
}

}  // namespace retime::kernels
