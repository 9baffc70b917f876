// How the kernels are shaped for an OpenCL device.
#pragma once

#include <cstdint>

#include "probe_programs/backend.hpp"
#include "probe_programs/opencl/api.hpp"

namespace retime::kernels {

// All are powers of two.
struct Layout {
    std::uint32_t group_size = 1;
    std::uint32_t fp32_width = 1;
    std::uint32_t fp64_width = 0;  // 0 without FP64
    std::uint32_t read_width = 4;
};

Layout choose_layout(cl_device_id device);

Traits traits_of(cl_device_id device, const Layout& layout);

}  // namespace retime::kernels
