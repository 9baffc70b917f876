// Runs the kernels through cudart.
#pragma once

#include "probe_programs/backend.hpp"

namespace retime::kernels {

std::unique_ptr<Card> open_cuda_card(int ordinal);

}  // namespace retime::kernels
