// Nominal arithmetic peaks of NVIDIA cards, which no driver reports.
#pragma once

#include "probe_programs/backend.hpp"

namespace retime::kernels {

// The capability is major * 10 + minor. A peak is empty where the capability does not settle it.
Peaks nvidia_peaks(unsigned capability, unsigned multiprocessors, double clock_hertz);

}  // namespace retime::kernels
