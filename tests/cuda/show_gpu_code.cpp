// Prints the modules in an app's main program, then the verdict on the app for each card.
//
//   show-gpu-code DRIVER_CUDA_VERSION MAIN_PROGRAM [FILE]...
#include <fmt/core.h>

#include <array>

#include "retime/boinc/app_binary.hpp"
#include "retime/plan/fit.hpp"

namespace {

using namespace retime;

template <class Enum>
const char* word_for(Enum value, const std::array<const char*, 3>& words) {
    return words.at(static_cast<std::size_t>(value));
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3) return 64;
    std::vector<GpuCode> files;
    for (int i = 2; i < argc; ++i) files.push_back(boinc::read_gpu_code(argv[i]));

    for (const CudaModule& images : files.front().modules) {
        fmt::print("module");
        for (const CudaImage& image : images) {
            fmt::print(" {}:{}{}", word_for(image.form, {"elf", "ptx", "other"}), image.capability,
                       word_for(image.reach, {"", "f", "a"}));
            if (image.ptx_version != 0) fmt::print(":{}", image.ptx_version);
        }
        fmt::print("\n");
    }
    for (const int card : {50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120}) {
        const Verdict verdict = plan::judge_fit(files, card, std::stoi(argv[1]));
        fmt::print("card {} {} {}\n", card,
                   word_for(verdict.fit, {"runs", "cannot-run", "unknown"}), verdict.evidence);
    }
}
