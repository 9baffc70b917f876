// Finds the CUDA code in a file of an app. The file is a stranger's, and may be of any size.
#pragma once

#include "retime/model/gpu_code.hpp"
#include "retime/os/file.hpp"

namespace retime::boinc {

// Reads headers only, and gives up after 500,000 reads or 64 MiB. A file that is missing, damaged,
// unreadable or past those limits comes back as `unread`, never as an Error.
GpuCode read_gpu_code(const os::Path& path);

}  // namespace retime::boinc
