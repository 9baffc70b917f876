#include "elf.hpp"

#include <algorithm>
#include <bit>

namespace retime::cuda_compat {
namespace {

// These two keep a small file from naming one long string many times over.
constexpr std::size_t longest_name = 255;
constexpr std::size_t most_libraries = 1000;

std::string_view name_at(std::string_view table, std::uint64_t offset) {
    if (offset >= table.size()) throw_damaged("a name is out of bounds");
    const std::string_view name = table.substr(offset, longest_name);
    return name.substr(0, name.find('\0'));
}

}  // namespace

std::optional<Elf> Elf::read(const FileRange& file) {
    constexpr std::string_view little_endian_64 = ELFMAG "\2\1";
    if (std::endian::native != std::endian::little) return std::nullopt;
    if (file.head(little_endian_64.size()) != little_endian_64) return std::nullopt;
    const auto header = file.first<Elf64_Ehdr>();
    if (header.e_shnum == 0) return std::nullopt;
    if (header.e_shentsize != sizeof(Elf64_Shdr)) throw_damaged("its sections have an odd size");
    return Elf{file, header};
}

Elf::Elf(const FileRange& file, const Elf64_Ehdr& header)
    : file_(file),
      header_(header),
      sections_(
          file.part(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)).records<Elf64_Shdr>()) {}

bool Elf::has_instructions() const {
    return std::ranges::any_of(
        sections_, [](const Elf64_Shdr& section) { return section.sh_flags & SHF_EXECINSTR; });
}

std::vector<FileRange> Elf::sections_named(std::string_view name) const {
    const std::string names = string_table(header_.e_shstrndx);
    std::vector<FileRange> found;
    for (const Elf64_Shdr& section : sections_) {
        if (name_at(names, section.sh_name) == name) found.push_back(contents(section));
    }
    return found;
}

Elf::Linkage Elf::linkage() const {
    const auto dynamic =
        std::ranges::find(sections_, Elf64_Word{SHT_DYNAMIC}, &Elf64_Shdr::sh_type);
    if (dynamic == sections_.end()) return {};
    Linkage linkage{.strings = string_table(dynamic->sh_link)};
    for (const Elf64_Dyn& entry : contents(*dynamic).records<Elf64_Dyn>()) {
        if (entry.d_tag == DT_NULL) break;
        if (entry.d_tag == DT_SONAME) linkage.own_name = name_at(linkage.strings, entry.d_un.d_val);
        if (entry.d_tag != DT_NEEDED) continue;
        if (linkage.libraries.size() == most_libraries) throw BadBinary("links too many libraries");
        linkage.libraries.emplace_back(name_at(linkage.strings, entry.d_un.d_val));
    }
    return linkage;
}

// A file of debugging symbols lists the program's sections without their contents.
FileRange Elf::contents(const Elf64_Shdr& section) const {
    if (section.sh_type == SHT_NOBITS) return file_.part(0, 0);
    return file_.part(section.sh_offset, section.sh_size);
}

std::string Elf::string_table(std::size_t index) const {
    if (index >= sections_.size() || sections_[index].sh_type != SHT_STRTAB) {
        throw_damaged("a table of names is missing");
    }
    return contents(sections_[index]).bytes();
}

}  // namespace retime::cuda_compat
