// The devices that OpenCL 1.1 can reach.
#pragma once

#include "probe_programs/backend.hpp"

namespace retime::kernels {

std::unique_ptr<Backend> make_opencl_backend();

}  // namespace retime::kernels
