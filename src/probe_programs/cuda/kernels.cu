#include "probe_programs/cuda/kernels.hpp"
#include "probe_programs/workload.hpp"

namespace retime::probe_programs {

using std::uint32_t;

static __device__ void add_to_sums(uint32_t* sums, uint32_t result) {
    atomicAdd(&sums[(blockIdx.x * gpu_group_size + threadIdx.x) % sum_slots], result);
}

template <typename Real>
static __device__ uint32_t run_chains(uint32_t rounds, Real up, Real down) {
    const auto lane = static_cast<Real>(threadIdx.x);
    Real chains[fma_chains];
#pragma unroll
    for (uint32_t chain = 0; chain < fma_chains; ++chain) {
        chains[chain] = lane + static_cast<Real>(chain);
    }
#pragma unroll 1  // one round fits the instruction cache
    for (uint32_t round = 0; round < rounds; ++round) {
#pragma unroll
        for (uint32_t step = 0; step < fma_steps_per_round; ++step) {
#pragma unroll
            for (Real& x : chains) x = fma(x, up, up);
#pragma unroll
            for (Real& x : chains) x = fma(x, down, down);
        }
    }
    Real total = 0;
#pragma unroll
    for (const Real x : chains) total += x;
    return static_cast<uint32_t>(total);
}

// Unmangled, so that profilers and scripts/check-cuda-code show these names.
extern "C" {

__global__ void fma_fp32(uint32_t* sums, uint32_t rounds, float up, float down) {
    add_to_sums(sums, run_chains(rounds, up, down));
}

__global__ void fma_fp64(uint32_t* sums, uint32_t rounds, double up, double down) {
    add_to_sums(sums, run_chains(rounds, up, down));
}

__global__ void fill_tiles(uint32_t* buffer) {
    for (uint32_t offset = threadIdx.x; offset < tile_words; offset += gpu_group_size) {
        const uint32_t word = blockIdx.x * tile_words + offset;
        buffer[word] = word % pattern_period * pattern_factor;
    }
}

// Blocks start in order, so a tile is read again only after all the others.
__global__ void read_tiles(uint32_t* sums, const uint4* __restrict__ buffer, uint32_t tiles,
                           uint32_t first_tile) {
    constexpr uint32_t tile_vectors = tile_bytes / sizeof(uint4);
    const uint32_t tile = (first_tile + blockIdx.x) % tiles;
    const uint4* const column = &buffer[tile * tile_vectors + threadIdx.x];
    uint32_t total = 0;
#pragma unroll
    for (uint32_t offset = 0; offset < tile_vectors; offset += gpu_group_size) {
        const uint4 words = column[offset];
        total += words.x + words.y + words.z + words.w;
    }
    add_to_sums(sums, total);
}

}  // extern "C"

CudaKernels cuda_kernels() {
    return {fma_fp32, fma_fp64, fill_tiles, read_tiles};
}

}  // namespace retime::probe_programs
