// Prints the modules in an app's main program, then the verdict on the app for each card.
//
//   show-gpu-code DRIVER_CUDA_VERSION MAIN_PROGRAM [FILE]...
#include <fmt/core.h>

#include <array>

#include "retime/cuda_compat/gpu_code.hpp"

namespace {

using namespace retime;
using namespace retime::cuda_compat;

template <class Enum>
const char* word_for(Enum value, const std::array<const char*, 3>& words) {
    return words.at(static_cast<std::size_t>(value));
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3) return 64;
    std::vector<GpuCode> files;
    for (int i = 2; i < argc; ++i) files.push_back(cuda_compat::read_gpu_code(argv[i]));

    for (const CudaModule& images : files.front().modules) {
        fmt::print("module");
        for (const CudaImage& image : images) {
            fmt::print(" {}:{}{}", word_for(image.form, {"elf", "ptx", "other"}), image.capability,
                       word_for(image.suffix, {"", "f", "a"}));
            if (image.ptx_version != 0) fmt::print(":{}", image.ptx_version);
        }
        fmt::print("\n");
    }
    for (const int card : {50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120}) {
        const CompatResult result = cuda_compat::check_code(files, card, std::stoi(argv[1]));
        fmt::print("card {} {} {}\n", card,
                   word_for(result.answer, {"runs", "cannot-run", "unknown"}), result.evidence);
    }
}
