// The little of ELF that leads to CUDA code. Programs and NVIDIA's machine code are both ELF.
#pragma once

#include <elf.h>

#include <optional>
#include <string>
#include <vector>

#include "file_range.hpp"

namespace retime::cuda_compat {

class Elf {
public:
    struct Linkage {
        std::string own_name;
        std::vector<std::string> libraries;
        std::string strings;  // holds the name of every symbol that it imports or exports
    };

    // Nothing, unless it is 64-bit little-endian ELF with an ordinary table of sections.
    static std::optional<Elf> read(const FileRange& file);

    bool is_for_gpu() const { return header_.e_machine == EM_CUDA; }
    bool has_instructions() const;
    std::vector<FileRange> sections_named(std::string_view name) const;
    Linkage linkage() const;

private:
    Elf(const FileRange& file, const Elf64_Ehdr& header);

    FileRange contents(const Elf64_Shdr& section) const;
    std::string string_table(std::size_t index) const;

    FileRange file_;
    Elf64_Ehdr header_;
    std::vector<Elf64_Shdr> sections_;
};

}  // namespace retime::cuda_compat
