// Shapes the kernels for an OpenCL device, and runs them there.
#pragma once

#include <cstdint>

#include "probe_programs/backend.hpp"
#include "probe_programs/opencl/api.hpp"

namespace retime::probe_programs {

// All are powers of two.
struct Layout {
    std::uint32_t group_size = 1;
    std::uint32_t fp32_width = 1;
    std::uint32_t fp64_width = 0;  // 0 without FP64
    std::uint32_t read_width = 4;
};

Layout choose_layout(cl_device_id device);

DeviceLimits limits_of(cl_device_id device, const Layout& layout);

// What kernels.cl is compiled with.
std::string build_options(const Layout& layout);

std::unique_ptr<Card> open_opencl_card(cl_platform_id platform, cl_device_id device,
                                       const Layout& layout);

}  // namespace retime::probe_programs
