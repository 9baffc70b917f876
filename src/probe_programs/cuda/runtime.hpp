// What the CUDA back end and its card both need of cudart.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

namespace retime::kernels {

// Throws "cannot ACTION: ..." unless the status is success. The failures that a user can cure
// are told in plain words.
void check(cudaError_t status, const std::string& action);

// 0 if the driver does not know it.
unsigned attribute(cudaDeviceAttr name, int ordinal);

// Major * 10 + minor.
unsigned capability(int ordinal);

// The newest CUDA that the driver serves, as in "CUDA 12.2".
std::string driver_level();

}  // namespace retime::kernels
