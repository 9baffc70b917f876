// The CUDA code in an app's files, and whether a card can run it.
#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

namespace retime {

// Kernels compiled for one target.
struct CudaImage {
    enum class Form { machine_code, ptx, other };
    enum class Reach { usual, family, exact_card };  // sm_100, sm_100f, sm_100a

    Form form = Form::machine_code;
    int capability = 0;  // 61 for 6.1
    Reach reach = Reach::usual;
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

enum class Fit { runs, cannot_run, unknown };

struct Verdict {
    Fit fit = Fit::unknown;
    std::string evidence;  // a clause: "it holds machine code for 6.1 and 7.5, and no PTX"
};

}  // namespace retime
