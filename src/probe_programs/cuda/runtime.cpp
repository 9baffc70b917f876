#include "probe_programs/cuda/runtime.hpp"

#include <stdexcept>

namespace retime::kernels {
namespace {

int driver_version() {
    int version = 0;
    return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

std::string level(int version) {
    return "CUDA " + std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

std::string no_code_for_current_card() {
    int ordinal = 0;
    cudaGetDevice(&ordinal);
    const unsigned card = capability(ordinal);
    return "this probe, built with " + level(CUDART_VERSION) + ", has no code that the driver (" +
           driver_level() + ") can run on a card of compute capability " +
           std::to_string(card / 10) + '.' + std::to_string(card % 10);
}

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

}  // namespace

void check(cudaError_t status, const std::string& action) {
    if (status != cudaSuccess) throw std::runtime_error(explain(status, action));
}

unsigned attribute(cudaDeviceAttr name, int ordinal) {
    int value = 0;
    return cudaDeviceGetAttribute(&value, name, ordinal) == cudaSuccess ? value : 0;
}

unsigned capability(int ordinal) {
    return 10 * attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
           attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
}

std::string driver_level() {
    return level(driver_version());
}

}  // namespace retime::kernels
