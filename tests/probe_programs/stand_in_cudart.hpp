// Controls a stand-in for cudart, which runs the source of kernels.cu on the CPU, one thread after
// another. Its clock advances by the FMAs that a launch executed, and the tiles that it read.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <map>
#include <vector>

namespace retime::probe_programs::testing {

struct CudartState {
    int driver_version = 12020;
    std::vector<cudaDeviceProp> cards;  // one without a name fails to answer
    std::map<cudaDeviceAttr, int> attributes;
    std::size_t free_bytes = std::size_t{72} << 20;
    std::size_t largest_block = free_bytes;

    double fp32_per_second = 4e9;
    double fp64_per_second = 1e9;
    double bytes_per_second = 2e9;

    cudaError_t init_status = cudaSuccess;
    cudaError_t open_status = cudaSuccess;
    cudaError_t launch_status = cudaSuccess;
    unsigned blocks_dropped = 0;  // from each launch

    int opened = -1;
    int live_objects = 0;
    double seconds = 0;
};

CudartState& cudart_state();

}  // namespace retime::probe_programs::testing
