// The CUDA code in an app's files, and whether a card can run it.
#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

#include "retime/model/compatibility.hpp"
#include "retime/os/file.hpp"

namespace retime::cuda_compat {

// Kernels compiled for one target.
struct CudaImage {
    enum class Form { machine_code, ptx, other };
    enum class ArchSuffix { none, family, exact_card };  // sm_100, sm_100f, sm_100a

    Form form = Form::machine_code;
    int capability = 0;  // 61 for 6.1
    ArchSuffix suffix = ArchSuffix::none;
    int ptx_version = 0;  // 88 for 8.8; 0 for the other forms

    bool operator==(const CudaImage&) const = default;
    std::strong_ordering operator<=>(const CudaImage&) const = default;
};

// The images of one source file's kernels, of which the driver needs one that fits the card.
using CudaModule = std::set<CudaImage>;

// What one file holds.
struct GpuCode {
    enum class Kind {
        unread,      // missing, damaged, or otherwise not to be judged: see `problem`
        data,        // none of the others; a script is data too
        packed,      // an archive, or a program that we cannot see into
        loose_code,  // kernels in a file of their own
        program,     // an ELF program or library, to which the fields after `problem` apply
    };

    std::string name;
    Kind kind = Kind::unread;
    std::string problem;  // what follows the name in a sentence: "is missing"

    std::set<CudaModule> modules;
    bool loads_code = false;   // it can compile or load kernels as it runs
    std::string library_name;  // what a program would link it by
    std::vector<std::string> links;

    bool operator==(const GpuCode&) const = default;
};

// The file is a stranger's, and may be of any size. Reads headers only, and gives up after 500,000
// reads or 64 MiB. A file that is missing, damaged, unreadable or past those limits comes back as
// `unread`, never as an Error.
GpuCode read_gpu_code(const os::Path& path);

// `files` are all of a version's, the main program first. `capability` is 61 for 6.1, and
// `driver_cuda_version` 12020 for 12.2; each is 0 if unknown. Any doubt gives `unknown`.
CompatResult check_code(const std::vector<GpuCode>& files, int capability, int driver_cuda_version);

}  // namespace retime::cuda_compat
