// The kernels of workload.hpp in OpenCL C 1.1. The host defines its constants, and besides:
// REAL, float or double; WIDTH, the FMA vector's lanes; READ_WIDTH, the words in one load; and
// GROUP_SIZE.

#if defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#elif defined(cl_amd_fp64)
#pragma OPENCL EXTENSION cl_amd_fp64 : enable
#endif

// Contraction picks the device's fastest form. fma() is emulated on older AMD cards, and mad()
// is two instructions on some CPU drivers.
#pragma OPENCL FP_CONTRACT ON

#define PASTE(type, width) type##width
#define VECTOR(type, width) PASTE(type, width)
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

#if WIDTH == 1
typedef REAL Reals;
#else
typedef VECTOR(REAL, WIDTH) Reals;
#endif
typedef VECTOR(uint, READ_WIDTH) Words;

// Spelled out, because old compilers neither unroll nor keep arrays in registers.
#define EACH_CHAIN(DO) \
    DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define FOUR_TIMES(code) code code code code
#if CHAINS != 12 || STEPS_PER_ROUND != 16
#error "EACH_CHAIN and ROUND must follow workload.hpp"
#endif

#define START(c) Reals x##c = lanes.all + (REAL)c;
#define UP(c) x##c = x##c * ups + ups;
#define DOWN(c) x##c = x##c * downs + downs;
#define ADD(c) lanes.all += x##c;
#define ROUND FOUR_TIMES(FOUR_TIMES(EACH_CHAIN(UP) EACH_CHAIN(DOWN)))

void add_to_sums(__global uint* sums, uint result) {
    atomic_add(&sums[get_global_id(0) % SUM_SLOTS], result);
}

KERNEL fma_chains(__global uint* sums, uint rounds, float up, float down) {
    const Reals ups = (Reals)((REAL)up);
    const Reals downs = (Reals)((REAL)down);
    union {
        Reals all;
        REAL each[WIDTH];
    } lanes;
    for (uint i = 0; i < WIDTH; ++i) lanes.each[i] = (REAL)((uint)get_local_id(0) * WIDTH + i);

    EACH_CHAIN(START)
    for (uint done = 0; done < rounds; ++done) {
        ROUND
    }

    lanes.all = (Reals)((REAL)0);
    EACH_CHAIN(ADD)
    uint total = 0;
    for (uint i = 0; i < WIDTH; ++i) total += (uint)lanes.each[i];
    add_to_sums(sums, total);
}

KERNEL fill_tiles(__global uint* buffer) {
    const uint start = (uint)get_group_id(0) * TILE_WORDS + (uint)get_local_id(0);
    for (uint i = 0; i < TILE_WORDS / GROUP_SIZE; ++i) {
        const uint word = start + i * GROUP_SIZE;
        buffer[word] = word % PATTERN_PERIOD * PATTERN_FACTOR;
    }
}

// A thread reads the quarters of its tile side by side, to keep several loads in flight.
#define QUARTER (TILE_WORDS / READ_WIDTH / 4)

KERNEL read_tiles(__global uint* sums, __global const Words* restrict buffer, uint tiles,
                  uint first_tile) {
    const uint tile = (first_tile + (uint)get_group_id(0)) % tiles;
    __global const Words* column = buffer + tile * 4 * QUARTER + get_local_id(0);
    union {
        Words all;
        uint each[READ_WIDTH];
    } words;
    words.all = (Words)(0u);
    for (uint i = 0; i < QUARTER; i += GROUP_SIZE) {
        words.all +=
            (column[i] + column[i + QUARTER]) + (column[i + 2 * QUARTER] + column[i + 3 * QUARTER]);
    }
    uint total = 0;
    for (uint i = 0; i < READ_WIDTH; ++i) total += words.each[i];
    add_to_sums(sums, total);
}
