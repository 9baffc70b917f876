// Lists NVIDIA's cards, and runs the kernels on them, through cudart.
#include "probe_programs/backend.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "probe_programs/cuda/kernels.hpp"
#include "probe_programs/nvidia.hpp"
#include "probe_programs/workload.hpp"

namespace retime::probe_programs {
namespace {

// 0 if the driver does not know it.
unsigned attribute(cudaDeviceAttr name, int ordinal) {
    int value = 0;
    return cudaDeviceGetAttribute(&value, name, ordinal) == cudaSuccess ? value : 0;
}

// Major * 10 + minor.
unsigned capability(int ordinal) {
    return 10 * attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
           attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
}

int driver_version() {
    int version = 0;
    return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

std::string level(int version) {
    return "CUDA " + std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

// The newest CUDA that the driver serves, as in "CUDA 12.2".
std::string driver_level() {
    return level(driver_version());
}

std::string no_code_for_current_card() {
    int ordinal = 0;
    cudaGetDevice(&ordinal);
    const unsigned card = capability(ordinal);
    return "this probe, built with " + level(CUDART_VERSION) + ", has no code that the driver (" +
           driver_level() + ") can run on a card of compute capability " +
           std::to_string(card / 10) + '.' + std::to_string(card % 10);
}

// The failures that a user can cure are told in plain words.
std::string explain(cudaError_t status, const std::string& action) {
    switch (status) {
        case cudaErrorInsufficientDriver:
        case cudaErrorStubLibrary:
            if (driver_version() == 0) return "no NVIDIA driver is installed";
            return "the NVIDIA driver is too old: it serves " + driver_level() +
                   ", and this probe was built with " + level(CUDART_VERSION);
        case cudaErrorNoDevice: return "the NVIDIA driver sees no card";
        case cudaErrorSystemDriverMismatch:
            return "the NVIDIA kernel module and its libraries are different versions; "
                   "a restart usually cures that";
        case cudaErrorDevicesUnavailable:
            return "the card is reserved for another process, or its compute mode forbids use";
        case cudaErrorNoKernelImageForDevice:
        case cudaErrorInvalidDeviceFunction:
        case cudaErrorUnsupportedPtxVersion:
        case cudaErrorJitCompilerNotFound: return no_code_for_current_card();
        default:
            return "cannot " + action + ": " + cudaGetErrorString(status) + " (CUDA error " +
                   std::to_string(status) + ')';
    }
}

void check(cudaError_t status, const std::string& action) {
    if (status != cudaSuccess) throw std::runtime_error(explain(status, action));
}

using Memory = std::unique_ptr<void, decltype(&cudaFree)>;
using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

constexpr std::size_t sums_bytes = sum_slots * sizeof(std::uint32_t);

// Null if there is no room.
Memory allocate(std::size_t bytes) {
    void* address = nullptr;
    const cudaError_t status = cudaMalloc(&address, bytes);
    if (status == cudaErrorMemoryAllocation) return {nullptr, cudaFree};
    check(status, "allocate memory");
    return {address, cudaFree};
}

// Waiting for it sleeps, since a host may have more cards than cores.
Event make_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync), "create an event");
    return {event, cudaEventDestroy};
}

DeviceLimits read_limits(int ordinal) {
    const unsigned multiprocessors = attribute(cudaDevAttrMultiProcessorCount, ordinal);
    Peaks peaks = nvidia_peaks(capability(ordinal), multiprocessors,
                               1e3 * attribute(cudaDevAttrClockRate, ordinal));
    peaks.memory_clock_hertz = 1e3 * attribute(cudaDevAttrMemoryClockRate, ordinal);
    const double transfers = 2 * peaks.memory_clock_hertz;
    const double bandwidth = transfers * attribute(cudaDevAttrGlobalMemoryBusWidth, ordinal) / 8;
    if (bandwidth > 0) peaks.memory = bandwidth;

    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "read the amount of free memory");
    return {
        .compute_units = std::max(multiprocessors, 1U),
        .fp32_lanes = gpu_group_size,
        .fp64_lanes = gpu_group_size,
        .cache_bytes = attribute(cudaDevAttrL2CacheSize, ordinal),
        .spare_bytes = free_bytes / 2,  // the rest is for the desktop
        .peaks = peaks,
    };
}

// Works on the current device.
class CudaCard final : public Card {
public:
    explicit CudaCard(int ordinal) : limits_(read_limits(ordinal)) {
        if (!sums_) check(cudaErrorMemoryAllocation, "allocate memory");
    }

    DeviceLimits limits() const override { return limits_; }

    Seconds run_fma(Precision precision, std::uint32_t groups, std::uint32_t rounds) override {
        if (precision == Precision::fp32) {
            return run(kernels_.fma_fp32, groups, sum_table(), rounds, fma_up, fma_down);
        }
        return run(kernels_.fma_fp64, groups, sum_table(), rounds, fma_up, fma_down);
    }

    bool fill_buffer(std::uint32_t tiles) override {
        buffer_ = allocate(std::size_t{tiles} * tile_bytes);
        if (!buffer_) return false;
        tiles_ = tiles;
        run(kernels_.fill_tiles, tiles, static_cast<std::uint32_t*>(buffer_.get()));
        return true;
    }

    Seconds run_read(std::uint32_t first_tile, std::uint32_t groups) override {
        return run(kernels_.read_tiles, groups, sum_table(), static_cast<uint4*>(buffer_.get()),
                   tiles_, first_tile);
    }

    void clear_sums() override { check(cudaMemset(sum_table(), 0, sums_bytes), "clear the sums"); }

    std::vector<std::uint32_t> sums() override {
        std::vector<std::uint32_t> copy(sum_slots);
        check(cudaMemcpy(copy.data(), sum_table(), sums_bytes, cudaMemcpyDeviceToHost),
              "read the sums");
        return copy;
    }

private:
    std::uint32_t* sum_table() const { return static_cast<std::uint32_t*>(sums_.get()); }

    // cudart copies arguments untyped, so each is first converted to the kernel's own type.
    template <typename... Parameters>
    Seconds run(void (*kernel)(Parameters...), std::uint32_t groups,
                std::type_identity_t<Parameters>... arguments) {
        void* addresses[] = {&arguments...};
        check(cudaEventRecord(start_.get(), nullptr), "start the timer");
        check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(groups),
                               dim3(gpu_group_size), addresses, 0, nullptr),
              "launch a kernel");
        check(cudaEventRecord(stop_.get(), nullptr), "stop the timer");
        check(cudaEventSynchronize(stop_.get()), "finish a kernel");
        float milliseconds = 0;
        check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "read the timer");
        return std::chrono::duration<double, std::milli>(milliseconds);
    }

    const DeviceLimits limits_;
    const CudaKernels kernels_ = cuda_kernels();
    const Event start_ = make_event();
    const Event stop_ = make_event();
    const Memory sums_ = allocate(sums_bytes);
    Memory buffer_{nullptr, cudaFree};
    std::uint32_t tiles_ = 0;
};

// As nvidia-smi writes it.
std::string uuid_text(const cudaUUID_t& uuid) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text = "GPU";
    for (int position = 0; position < 16; ++position) {
        if (position == 0 || (position >= 4 && position <= 10 && position % 2 == 0)) text += '-';
        const auto byte = static_cast<unsigned char>(uuid.bytes[position]);
        text += digits[byte / 16];
        text += digits[byte % 16];
    }
    return text;
}

class CudaBackend final : public Backend {
public:
    std::string name() const override { return "cuda"; }

    std::vector<Device> devices() override {
        int count = 0;
        check(cudaGetDeviceCount(&count), "count the cards");
        std::vector<Device> found;
        for (int ordinal = 0; ordinal < count; ++ordinal) {
            cudaDeviceProp card{};
            if (cudaGetDeviceProperties(&card, ordinal) != cudaSuccess) continue;
            found.push_back({
                .index = static_cast<unsigned>(ordinal),
                .name = card.name,
                .vendor = "nvidia",
                .kind = "gpu",
                .platform = "CUDA",
                .driver = driver_level(),
                .pci = pci_address(card.pciDomainID, card.pciBusID, card.pciDeviceID),
                .pci_has_domain = true,
                .uuid = uuid_text(card.uuid),
                .memory_bytes = card.totalGlobalMem,
            });
        }
        return found;
    }

    std::unique_ptr<Card> open(unsigned index) override {
        const auto ordinal = static_cast<int>(index);
        check(cudaSetDevice(ordinal), "open the card");
        return std::make_unique<CudaCard>(ordinal);
    }
};

}  // namespace

std::unique_ptr<Backend> make_backend() {
    return std::make_unique<CudaBackend>();
}

}  // namespace retime::probe_programs
