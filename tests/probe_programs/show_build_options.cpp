// Prints what the OpenCL probe compiles its kernels with on a GPU, for offline compilers.
//
//   show_build_options FP64_WIDTH
#include <cstdio>

#include "probe_programs/opencl/card.hpp"
#include "probe_programs/workload.hpp"

int main(int argc, char** argv) {
    using namespace retime::probe_programs;
    if (argc != 2) return 64;
    const auto fp64_width = static_cast<std::uint32_t>(std::stoul(argv[1]));
    std::puts(build_options({.group_size = gpu_group_size, .fp64_width = fp64_width}).c_str());
}
