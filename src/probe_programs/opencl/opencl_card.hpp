// Runs the kernels through OpenCL.
#pragma once

#include "probe_programs/backend.hpp"
#include "probe_programs/opencl/layout.hpp"

namespace retime::kernels {

std::unique_ptr<Card> open_opencl_card(cl_platform_id platform, cl_device_id device,
                                       const Layout& layout);

}  // namespace retime::kernels
