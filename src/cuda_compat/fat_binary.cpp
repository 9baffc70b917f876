#include "fat_binary.hpp"

#include "elf.hpp"

namespace retime::cuda_compat {
namespace {

struct ContainerHeader {
    char magic[4];
    std::uint16_t version;
    std::uint16_t header_size;
    std::uint64_t entries_size;
};
static_assert(sizeof(ContainerHeader) == 16);

struct EntryHeader {
    std::uint16_t kind;
    std::uint16_t version;
    std::uint32_t header_size;
    std::uint64_t payload_size;
    std::uint64_t unused_16;
    std::uint16_t minor_version;
    std::uint16_t major_version;
    std::uint32_t capability;
    std::uint64_t unused_32;
    std::uint64_t flags;
    std::uint64_t unused_48;
    std::uint64_t unpacked_size;  // 0 unless the payload is compressed
};
static_assert(sizeof(EntryHeader) == 64);

constexpr std::uint16_t ptx_kind = 1;
constexpr std::uint16_t machine_code_kind = 2;
constexpr std::uint64_t exact_card_flag = 0x100000;
constexpr std::uint64_t family_flag = 0x200000;

// Machine code without kernels unpacks to less than this; a real app's, to far more.
constexpr std::uint64_t smallest_packed_kernels = 2048;

CudaImage image_of(const EntryHeader& entry) {
    if (entry.capability < 10 || entry.capability > 999) throw_damaged("its code is for no card");
    CudaImage image{CudaImage::Form::other, static_cast<int>(entry.capability)};
    if (entry.kind == machine_code_kind) image.form = CudaImage::Form::machine_code;
    if (entry.kind == ptx_kind) {
        image.form = CudaImage::Form::ptx;
        image.ptx_version = 10 * entry.major_version + std::min<int>(entry.minor_version, 9);
    }
    if (entry.flags & family_flag) image.suffix = CudaImage::ArchSuffix::family;
    if (entry.flags & exact_card_flag) image.suffix = CudaImage::ArchSuffix::exact_card;
    return image;
}

bool may_have_kernels(const EntryHeader& entry, const FileRange& payload) {
    if (entry.kind != machine_code_kind) return true;
    if (entry.unpacked_size != 0) return entry.unpacked_size >= smallest_packed_kernels;
    const auto code = Elf::read(payload);
    return !code || code->has_instructions();
}

// When nvcc links, it adds a container without kernels, for the targets of the link command. Those
// need not be the targets of the code, so such a container counts for nothing.
std::optional<CudaModule> read_module(FileRange entries) {
    CudaModule images;
    bool kernels = false;
    while (!entries.empty()) {
        const auto entry = entries.first<EntryHeader>();
        if (entry.header_size < sizeof entry) throw_damaged("a header of its code is too short");
        entries.take(entry.header_size);
        const FileRange payload = entries.take(entry.payload_size);
        images.insert(image_of(entry));
        kernels = kernels || may_have_kernels(entry, payload);
    }
    return kernels ? std::optional{std::move(images)} : std::nullopt;
}

}  // namespace

std::set<CudaModule> read_fat_binary(FileRange section) {
    std::set<CudaModule> modules;
    while (!section.empty()) {
        // The linker pads with zeros where an object asks for more than the usual alignment.
        const std::string start = section.head(8);
        if (start.find_first_not_of('\0') == std::string::npos) {
            section.take(start.size());
            continue;
        }
        const auto container = section.first<ContainerHeader>();
        if (!start.starts_with(fat_binary_magic) || container.version != 1) {
            throw BadBinary("holds CUDA code in an unknown format");
        }
        if (container.header_size < sizeof container) {
            throw_damaged("a header of its code is too short");
        }
        section.take(container.header_size);
        if (auto images = read_module(section.take(container.entries_size))) {
            modules.insert(std::move(*images));
        }
    }
    return modules;
}

}  // namespace retime::cuda_compat
