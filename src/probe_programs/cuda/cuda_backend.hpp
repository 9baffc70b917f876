// The devices that cudart can reach.
#pragma once

#include "probe_programs/backend.hpp"

namespace retime::kernels {

std::unique_ptr<Backend> make_cuda_backend();

}  // namespace retime::kernels
