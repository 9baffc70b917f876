#include "stand_in_cudart.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

// What nvcc would give the kernels.
namespace retime::probe_programs {
namespace {

uint3 blockIdx;
uint3 threadIdx;
std::size_t fp32_fmas = 0;
std::size_t fp64_fmas = 0;

float fma(float x, float factor, float addend) {
    ++fp32_fmas;
    return x * factor + addend;
}

double fma(double x, double factor, double addend) {
    ++fp64_fmas;
    return x * factor + addend;
}

void atomicAdd(unsigned* sum, unsigned addend) {
    *sum += addend;
}

}  // namespace
}  // namespace retime::probe_programs

#include "probe_programs/cuda/kernels.cu"  // NOLINT(bugprone-suspicious-include)

using namespace retime::probe_programs;
using testing::cudart_state;

testing::CudartState& testing::cudart_state() {
    static CudartState state;
    return state;
}

struct CUevent_st {
    double seconds = 0;
};

namespace {

struct Grid {
    const void* kernel;
    unsigned blocks;
    unsigned threads;
    void** arguments;
};

template <typename... Parameters>
bool run_if_chosen(const Grid& grid, void (*kernel)(Parameters...)) {
    if (grid.kernel != reinterpret_cast<const void*>(kernel)) return false;
    const auto run_thread = [&]<std::size_t... position>(std::index_sequence<position...>) {
        kernel(*static_cast<Parameters*>(grid.arguments[position])...);
    };
    for (blockIdx.x = 0; blockIdx.x < grid.blocks; ++blockIdx.x) {
        for (threadIdx.x = 0; threadIdx.x < grid.threads; ++threadIdx.x) {
            run_thread(std::index_sequence_for<Parameters...>{});
        }
    }
    return true;
}

}  // namespace

// The parameters' names need not follow NVIDIA's, which differ between versions.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments,
                             std::size_t, cudaStream_t) {
    auto& state = cudart_state();
    if (state.launch_status != cudaSuccess) return state.launch_status;
    if (blocks.x == 0 || threads.x > 1024) return cudaErrorInvalidConfiguration;

    const Grid grid{kernel, blocks.x - state.blocks_dropped, threads.x, arguments};
    if (run_if_chosen(grid, read_tiles)) {
        state.seconds += double{tile_bytes} * grid.blocks / state.bytes_per_second;
    } else if (run_if_chosen(grid, fma_fp32) || run_if_chosen(grid, fma_fp64)) {
        state.seconds += 2 * double(std::exchange(fp32_fmas, 0)) / state.fp32_per_second +
                         2 * double(std::exchange(fp64_fmas, 0)) / state.fp64_per_second;
    } else if (!run_if_chosen(grid, fill_tiles)) {
        return cudaErrorInvalidDeviceFunction;
    }
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
    *version = cudart_state().driver_version;
    return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t) {
    return "the driver's own words";
}

cudaError_t cudaGetDeviceCount(int* count) {
    *count = static_cast<int>(cudart_state().cards.size());
    return cudart_state().init_status;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* card, int ordinal) {
    *card = cudart_state().cards.at(ordinal);
    return card->name[0] != '\0' ? cudaSuccess : cudaErrorUnknown;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int ordinal) {
    const auto& state = cudart_state();
    if (ordinal != state.opened || !state.attributes.contains(name)) return cudaErrorInvalidValue;
    *value = state.attributes.at(name);
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal) {
    cudart_state().opened = ordinal;
    return cudart_state().open_status;
}

cudaError_t cudaGetDevice(int* ordinal) {
    *ordinal = cudart_state().opened;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
    *free_bytes = cudart_state().free_bytes;
    *total_bytes = cudart_state().cards.at(cudart_state().opened).totalGlobalMem;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, std::size_t bytes) {
    if (bytes > cudart_state().largest_block) return cudaErrorMemoryAllocation;
    *address = std::memset(std::malloc(bytes), 0xa5, bytes);
    ++cudart_state().live_objects;
    return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
    std::free(address);
    --cudart_state().live_objects;
    return cudaSuccess;
}

cudaError_t cudaMemset(void* address, int value, std::size_t bytes) {
    std::memset(address, value, bytes);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    std::memcpy(to, from, bytes);
    return kind == cudaMemcpyDeviceToHost ? cudaSuccess : cudaErrorInvalidMemcpyDirection;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    if (flags & cudaEventDisableTiming) return cudaErrorInvalidValue;
    *event = new CUevent_st;
    ++cudart_state().live_objects;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    --cudart_state().live_objects;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
    event->seconds = cudart_state().seconds;
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t) {
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
    *milliseconds = static_cast<float>(1e3 * (stop->seconds - start->seconds));
    return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
