// The CUDA kernels as plain pointers, so that only kernels.cu needs nvcc. They do the work of
// workload.hpp in blocks of gpu_group_size threads.
#pragma once

#include <vector_types.h>

#include <cstdint>

namespace retime::probe_programs {

struct CudaKernels {
    void (*fma_fp32)(std::uint32_t* sums, std::uint32_t rounds, float up, float down);
    void (*fma_fp64)(std::uint32_t* sums, std::uint32_t rounds, double up, double down);
    void (*fill_tiles)(std::uint32_t* buffer);
    void (*read_tiles)(std::uint32_t* sums, const uint4* buffer, std::uint32_t tiles,
                       std::uint32_t first_tile);
};

CudaKernels cuda_kernels();

}  // namespace retime::probe_programs
