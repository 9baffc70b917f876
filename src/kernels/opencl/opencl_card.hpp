// Runs the kernels through OpenCL.
#pragma once

#include "kernels/backend.hpp"
#include "kernels/opencl/layout.hpp"

namespace retime::kernels {

std::unique_ptr<Card> open_opencl_card(cl_platform_id platform, cl_device_id device,
                                       const Layout& layout);

}  // namespace retime::kernels
