#include "probe_programs/cuda/cuda_card.hpp"

#include <algorithm>
#include <type_traits>

#include "probe_programs/cuda/kernels.hpp"
#include "probe_programs/cuda/runtime.hpp"
#include "probe_programs/nvidia_peaks.hpp"
#include "probe_programs/workload.hpp"

namespace retime::kernels {
namespace {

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

Traits read_traits(int ordinal) {
    const unsigned multiprocessors = attribute(cudaDevAttrMultiProcessorCount, ordinal);
    Peaks peaks = nvidia_peaks(capability(ordinal), multiprocessors,
                               1e3 * attribute(cudaDevAttrClockRate, ordinal));
    const double transfers = 2 * 1e3 * attribute(cudaDevAttrMemoryClockRate, ordinal);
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
    explicit CudaCard(int ordinal) : traits_(read_traits(ordinal)) {
        if (!sums_) check(cudaErrorMemoryAllocation, "allocate memory");
    }

    Traits traits() const override { return traits_; }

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

    const Traits traits_;
    const CudaKernels kernels_ = cuda_kernels();
    const Event start_ = make_event();
    const Event stop_ = make_event();
    const Memory sums_ = allocate(sums_bytes);
    Memory buffer_{nullptr, cudaFree};
    std::uint32_t tiles_ = 0;
};

}  // namespace

std::unique_ptr<Card> open_cuda_card(int ordinal) {
    check(cudaSetDevice(ordinal), "open the card");
    return std::make_unique<CudaCard>(ordinal);
}

}  // namespace retime::kernels
