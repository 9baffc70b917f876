#include "retime/cuda_compat/gpu_code.hpp"

#include <algorithm>
#include <array>

#include "elf.hpp"
#include "fat_binary.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"

namespace retime::cuda_compat {
namespace {

using namespace std::string_view_literals;
using Kind = GpuCode::Kind;

constexpr FileRange::ReadBudget budget_per_file{.reads = 500'000, .bytes = 64 * os::mebibyte};
constexpr std::size_t searched_constants = budget_per_file.bytes / 2;

// Enough to reach past the comments at the top of a PTX file.
constexpr std::size_t telltale_size = 4096;

bool is_packed(std::string_view head) {
    constexpr std::array signatures{"\x1f\x8b"sv,
                                    "PK\3\4"sv,
                                    "BZh"sv,
                                    "\xfd\x37zXZ"sv,
                                    "\x28\xb5\x2f\xfd"sv,
                                    "7z\xbc\xaf"sv,
                                    "\x04\x22\x4d\x18"sv,
                                    "Rar!\x1a"sv,
                                    "hsqs"sv,
                                    "!<arch>\n"sv,
                                    std::string_view{ELFMAG}};
    constexpr std::size_t tar_mark = 257;
    return std::ranges::any_of(signatures, [&](auto start) { return head.starts_with(start); }) ||
           head.substr(std::min(tar_mark, head.size())).starts_with("ustar");
}

bool is_loose_code(std::string_view name, std::string_view head) {
    constexpr std::array endings{".ptx"sv, ".cubin"sv, ".fatbin"sv, ".cu"sv, ".cl"sv};
    return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); }) ||
           head.starts_with(fat_binary_magic) || contains(head, ".target sm_");
}

bool names_a_compiler(std::string_view strings) {
    return contains(strings, "nvrtc") || contains(strings, "nvJitLink");
}

// A piece at a time, as the watcher reads these too and must stay small.
bool show_a_compiler(const FileRange& constants) {
    constexpr std::uint64_t piece = os::mebibyte / 4;
    constexpr std::uint64_t longest_name = 16;
    const std::uint64_t end = std::min<std::uint64_t>(constants.size(), searched_constants);
    for (std::uint64_t at = 0; at < end; at += piece) {
        const FileRange part = constants.part(at, std::min(piece + longest_name, end - at));
        if (names_a_compiler(part.bytes())) return true;
    }
    return false;
}

bool loads_code(const Elf& elf, std::string_view symbols) {
    // Every static cudart has these among its constants, so only an import counts.
    constexpr std::array calls{"cuModuleLoad"sv, "cuLibraryLoad"sv, "cudaLibraryLoad"sv,
                               "clCreateProgram"sv};
    // A compiler that is linked statically, or opened by name, shows only in the constants.

    return std::ranges::any_of(calls, [&](auto call) { return contains(symbols, call); }) ||
           names_a_compiler(symbols) ||
           std::ranges::any_of(elf.sections_named(".rodata"), show_a_compiler);
}

GpuCode read_program(const std::string& name, const Elf& elf) {
    Elf::Linkage linkage = elf.linkage();
    GpuCode code{.name = name,
                 .kind = Kind::program,
                 .loads_code = loads_code(elf, linkage.strings),
                 .library_name = linkage.own_name.empty() ? name : linkage.own_name,
                 .links = std::move(linkage.libraries)};
    for (const FileRange& section : elf.sections_named(".nv_fatbin")) {
        code.modules.merge(read_fat_binary(section));
    }
    return code;
}

GpuCode read_contents(const std::string& name, const FileRange& file) {
    if (const auto elf = Elf::read(file)) {
        return elf->is_for_gpu() ? GpuCode{name, Kind::loose_code} : read_program(name, *elf);
    }
    const std::string head = file.head(telltale_size);
    if (is_loose_code(lower_case(name), head)) return {name, Kind::loose_code};
    return {name, is_packed(head) ? Kind::packed : Kind::data};
}

}  // namespace

GpuCode read_gpu_code(const os::Path& path) {
    const std::string name = path.filename();
    try {
        const auto file = os::RegularFile::open(path);
        if (!file) return {name, Kind::unread, "is missing"};
        FileRange::ReadBudget budget = budget_per_file;
        return read_contents(name, FileRange{*file, budget});
    } catch (const BadBinary& flaw) {
        return {name, Kind::unread, flaw.what()};
    } catch (const Error& error) {
        return {name, Kind::unread, std::string{"cannot be read ("} + error.what() + ")"};
    }
}

}  // namespace retime::cuda_compat
