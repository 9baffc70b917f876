// Reads one input as an app's file, and judges it. Nothing may be thrown, and only a program with
// code may get an answer.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "retime/cuda_compat/gpu_code.hpp"

namespace {

using namespace retime;
using namespace retime::cuda_compat;

void require(bool condition) {
    if (!condition) std::abort();
}

os::Path file_holding(const std::uint8_t* data, std::size_t size) {
    static const int file = ::memfd_create("app", MFD_CLOEXEC);
    require(::ftruncate(file, 0) == 0 &&
            ::pwrite(file, data, size, 0) == static_cast<ssize_t>(size));
    return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const GpuCode code = cuda_compat::read_gpu_code(file_holding(data, size));
    require(code.problem != "is missing" && !code.problem.starts_with("cannot be read"));
    require(code.problem.empty() == (code.kind != GpuCode::Kind::unread));
    require(code.kind == GpuCode::Kind::program || code.modules.empty());
    for (const auto& [card, driver] : {std::pair{60, 0}, {87, 9010}, {110, 13000}}) {
        const CompatResult result = cuda_compat::check_code({code}, card, driver);
        require(!result.evidence.empty());
        require(result.answer == Compatibility::unknown ||
                (!code.modules.empty() && !code.loads_code));
    }
    return 0;
}
