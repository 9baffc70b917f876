// The kernels of workload.hpp in OpenCL C 1.1. The host defines its constants, GROUP_SIZE, and the
// vector types FLOATS, WORDS and, if it wants the FP64 kernel, DOUBLES.

// Contraction picks the device's fastest form. fma() is emulated on older AMD cards, and mad()
// is two instructions on some CPU drivers.
#pragma OPENCL FP_CONTRACT ON

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// Gives a vector's lanes an index. The vector may be a scalar.
#define LANES(Vector, Scalar) (uint)(sizeof(Vector) / sizeof(Scalar))
#define INDEXED(Vector, Scalar) union { Vector whole; Scalar each[LANES(Vector, Scalar)]; }

// Spelled out, because old compilers neither unroll nor keep arrays in registers.
#define EACH_CHAIN(DO) \
    DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define FOUR_TIMES(code) code code code code
#if CHAINS != 12 || STEPS_PER_ROUND != 16
#error "EACH_CHAIN and ROUND must follow workload.hpp"
#endif

#define START(c) Reals x##c = lanes.whole + (Real)c;
#define UP(c) x##c = x##c * ups + ups;
#define DOWN(c) x##c = x##c * downs + downs;
#define ADD(c) lanes.whole += x##c;
#define ROUND FOUR_TIMES(FOUR_TIMES(EACH_CHAIN(UP) EACH_CHAIN(DOWN)))

void add_to_sums(__global uint* sums, uint result) {
    atomic_add(&sums[get_global_id(0) % SUM_SLOTS], result);
}

// Both precisions are in one program, because starting the compiler costs more than running it.
#define FMA_KERNEL(name, Vector, Scalar)                                          \
    KERNEL name(__global uint* sums, uint rounds, float up, float down) {         \
        typedef Scalar Real;                                                      \
        typedef Vector Reals;                                                     \
        const uint width = LANES(Reals, Real);                                    \
        const uint first_lane = (uint)get_local_id(0) * width;                    \
        const Reals ups = (Reals)((Real)up);                                      \
        const Reals downs = (Reals)((Real)down);                                  \
        INDEXED(Reals, Real) lanes;                                               \
        for (uint i = 0; i < width; ++i) lanes.each[i] = (Real)(first_lane + i);  \
        EACH_CHAIN(START)                                                         \
        for (uint done = 0; done < rounds; ++done) { ROUND }                      \
        lanes.whole = (Reals)((Real)0);                                           \
        EACH_CHAIN(ADD)                                                           \
        uint total = 0;                                                           \
        for (uint i = 0; i < width; ++i) total += (uint)lanes.each[i];            \
        add_to_sums(sums, total);                                                 \
    }

FMA_KERNEL(fma_fp32, FLOATS, float)

#ifdef DOUBLES
#if defined(cl_amd_fp64) && !defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_amd_fp64 : enable
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
FMA_KERNEL(fma_fp64, DOUBLES, double)
#endif

KERNEL fill_tiles(__global uint* buffer) {
    const uint start = (uint)get_group_id(0) * TILE_WORDS + (uint)get_local_id(0);
    for (uint i = 0; i < TILE_WORDS / GROUP_SIZE; ++i) {
        const uint word = start + i * GROUP_SIZE;
        buffer[word] = word % PATTERN_PERIOD * PATTERN_FACTOR;
    }
}

// A thread reads the quarters of its tile side by side, to keep several loads in flight.
#define QUARTER (TILE_WORDS / LANES(WORDS, uint) / 4)

KERNEL read_tiles(__global uint* sums, __global const WORDS* restrict buffer, uint tiles,
                  uint first_tile) {
    const uint tile = (first_tile + (uint)get_group_id(0)) % tiles;
    __global const WORDS* column = buffer + tile * 4 * QUARTER + get_local_id(0);
    INDEXED(WORDS, uint) words;
    words.whole = (WORDS)(0u);
    for (uint i = 0; i < QUARTER; i += GROUP_SIZE) {
        words.whole += (column[i] + column[i + QUARTER]) +
                       (column[i + 2 * QUARTER] + column[i + 3 * QUARTER]);
    }
    uint total = 0;
    for (uint i = 0; i < LANES(WORDS, uint); ++i) total += words.each[i];
    add_to_sums(sums, total);
}
