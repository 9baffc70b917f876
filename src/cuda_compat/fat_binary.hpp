// NVIDIA's fat binaries: a run of containers, each with the images of one module. The format is
// not published, so tests/cuda holds this reader to what cuobjdump sees.
#pragma once

#include "file_range.hpp"
#include "retime/cuda_compat/gpu_code.hpp"

namespace retime::cuda_compat {

inline constexpr std::string_view fat_binary_magic = "\x50\xed\x55\xba";

// The modules that may have kernels.
std::set<CudaModule> read_fat_binary(FileRange section);

}  // namespace retime::cuda_compat
