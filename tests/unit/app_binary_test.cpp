// The reader of an app's files, on programs made by hand. tests/cuda has those made by nvcc.
#include "retime/cuda_compat/gpu_code.hpp"

#include <elf.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstring>

#include "retime/model/text.hpp"
#include "scratch.hpp"

namespace retime::testing::app_binary_test {

using namespace cuda_compat;

namespace {

using namespace std::string_literals;
using Form = CudaImage::Form;
using Kind = GpuCode::Kind;
using ArchSuffix = CudaImage::ArchSuffix;
using Modules = std::set<CudaModule>;

template <class Record>
std::string bytes_of(const Record& record) {
    return {reinterpret_cast<const char*>(&record), sizeof record};
}

struct Field {
    std::size_t offset;
    std::size_t size;
};

std::string with(std::string bytes, Field field, std::uint64_t value) {
    return bytes.replace(field.offset, field.size, bytes_of(value), 0, field.size);
}

struct Section {
    std::string name;
    std::string contents;
    Elf64_Word type = SHT_PROGBITS;
    Elf64_Xword flags = 0;
    Elf64_Word link = 0;
};

// The header, the contents in order, the names, and last the table, which omits the null section.
std::string elf(std::vector<Section> sections, Elf64_Half machine = EM_X86_64) {
    sections.push_back({".shstrtab", "", SHT_STRTAB});
    for (const Section& section : sections) sections.back().contents += section.name + '\0';
    std::string body;
    std::string table;
    Elf64_Word name = 0;
    for (const Section& section : sections) {
        table += bytes_of(Elf64_Shdr{name, section.type, section.flags, 0,
                                     sizeof(Elf64_Ehdr) + body.size(), section.contents.size(),
                                     section.link});
        body += section.contents;
        name += static_cast<Elf64_Word>(section.name.size() + 1);
    }
    Elf64_Ehdr header{.e_machine = machine,
                      .e_shoff = sizeof header + body.size(),
                      .e_shentsize = sizeof(Elf64_Shdr),
                      .e_shnum = static_cast<Elf64_Half>(sections.size()),
                      .e_shstrndx = static_cast<Elf64_Half>(sections.size() - 1)};
    std::memcpy(header.e_ident, ELFMAG "\2\1", 6);
    return bytes_of(header) + body + table;
}

const std::string kernels = elf({{".text.k", "code", SHT_PROGBITS, SHF_EXECINSTR}}, EM_CUDA);
const std::string no_kernels = elf({}, EM_CUDA);

constexpr Field header_size{4, 4}, payload_size{8, 8}, ptx_version{24, 4}, capability{28, 4};
constexpr Field flags{40, 8}, unpacked_size{56, 8};

std::string entry(int kind, int card, const std::string& payload) {
    std::string header = with(std::string(64, '\0'), {0, 2}, kind);
    header = with(with(header, header_size, 64), payload_size, payload.size());
    return with(header, capability, card) + payload;
}

std::string machine_code(int card, const std::string& payload = kernels) {
    return entry(2, card, payload);
}

std::string ptx_8_5(int card) {
    return with(entry(1, card, "text"), ptx_version, 8 << 16 | 5);
}

std::string container(const std::string& entries) {
    return "\x50\xed\x55\xba\1\0\x10\0"s + bytes_of(std::uint64_t{entries.size()}) + entries;
}

std::string program(const std::string& containers) {
    return elf({{".nv_fatbin", containers}});
}

std::string dynamic(Elf64_Sxword tag, Elf64_Xword name) {
    return bytes_of(Elf64_Dyn{tag, {name}});
}

std::string library(const std::string& strings, const std::string& entries,
                    const std::string& containers = "") {
    return elf({{".nv_fatbin", containers},
                {".dynamic", entries, SHT_DYNAMIC, 0, 2},
                {".dynstr", strings, SHT_STRTAB}});
}

std::string repeated(const std::string& text, int times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
}

class AppBinary : public ::testing::Test {
protected:
    GpuCode read(const std::string& bytes, const std::string& name = "app") {
        std::filesystem::remove(path(name));  // some file systems flush a file that is rewritten
        scratch_.write(name, bytes);
        return cuda_compat::read_gpu_code(path(name));
    }

    os::Path path(const std::string& name) const { return scratch_.path() / name; }

    const std::string containers_ = container(machine_code(61) + ptx_8_5(75));
    const std::string good_ = library("\0libown.so\0libc.so\0"s,
                                      dynamic(DT_SONAME, 1) + dynamic(DT_NEEDED, 11), containers_);
    const Modules good_modules_{{{Form::machine_code, 61}, {Form::ptx, 75, ArchSuffix::none, 85}}};

private:
    Scratch scratch_;
};

TEST_F(AppBinary, AGoodFileIsReadWhole) {
    EXPECT_EQ(read(good_),
              (GpuCode{"app", Kind::program, "", good_modules_, false, "libown.so", {"libc.so"}}));
    EXPECT_EQ(read(elf({})),
              (GpuCode{.name = "app", .kind = Kind::program, .library_name = "app"}));
}

TEST_F(AppBinary, FlagsAndUnknownKindsAreKept) {
    const std::string entries = with(machine_code(90), flags, 0x100011) +
                                with(machine_code(100), flags, 0x1200011) + entry(8, 120, "");
    EXPECT_EQ(read(program(container(entries))).modules,
              (Modules{{{Form::machine_code, 90, ArchSuffix::exact_card},
                        {Form::machine_code, 100, ArchSuffix::family},
                        {Form::other, 120}}}));
}

TEST_F(AppBinary, OnlyContainersWithKernelsCountWhereverTheyStand) {
    const auto packed = [](int size) {
        return container(with(machine_code(52, "zstd"), unpacked_size, size));
    };
    for (const std::string& bare :
         {container(""), container(machine_code(52, no_kernels)), packed(1720)}) {
        EXPECT_EQ(read(program(bare + containers_)).modules, good_modules_);
        EXPECT_EQ(read(program(containers_ + bare)).modules, good_modules_);
    }
    for (const std::string& real :
         {container(machine_code(52)), container(machine_code(52, "not ELF")), packed(2176)}) {
        EXPECT_EQ(read(program(real + containers_)).modules.size(), 2);
    }
}

TEST_F(AppBinary, PaddingLongHeadersAndCodeOutsideTheSectionAreSkipped) {
    const std::string long_header = with(machine_code(61), header_size, 72).insert(64, "name.cu ");
    const std::string section = std::string(24, '\0') + container(long_header + ptx_8_5(75)) + '\0';
    EXPECT_EQ(read(elf({{".rodata", container(machine_code(52))},
                        {".nv_fatbin", section},
                        {".nv_fatbin2", container(machine_code(53))},
                        {".nv_fatbin", container(machine_code(60)), SHT_NOBITS}}))
                  .modules,
              good_modules_);
}

TEST_F(AppBinary, NoPrefixOfAGoodFileShowsAnyCode) {
    for (std::size_t size = 0; size < good_.size(); ++size) {
        const GpuCode code = read(good_.substr(0, size));
        EXPECT_TRUE(code.modules.empty()) << size;
        EXPECT_EQ(code.kind, size < 4   ? Kind::data
                             : size < 6 ? Kind::packed
                                        : Kind::unread)
            << size;
    }
}

TEST_F(AppBinary, EveryPrefixOfAContainerIsDamage) {
    for (std::size_t size = 1; size < containers_.size(); ++size) {
        EXPECT_EQ(read(program(containers_.substr(0, size))).kind, Kind::unread) << size;
    }
}

TEST_F(AppBinary, EveryFieldOutOfBoundsIsDamage) {
    const std::size_t container_at = sizeof(Elf64_Ehdr);
    const std::size_t entry_at = container_at + 16;
    const std::size_t cubin_at = entry_at + 64;
    const std::size_t dynamic_at = container_at + containers_.size();
    const std::size_t table_at = good_.size() - 4 * sizeof(Elf64_Shdr);
    std::vector<Field> fields{{offsetof(Elf64_Ehdr, e_shoff), 8},
                              {offsetof(Elf64_Ehdr, e_shentsize), 2},
                              {offsetof(Elf64_Ehdr, e_shnum), 2},
                              {offsetof(Elf64_Ehdr, e_shstrndx), 2},
                              {container_at, 4},
                              {container_at + 4, 2},
                              {container_at + 6, 2},
                              {container_at + 8, 8},
                              {entry_at + header_size.offset, 4},
                              {entry_at + payload_size.offset, 8},
                              {entry_at + capability.offset, 4},
                              {cubin_at + offsetof(Elf64_Ehdr, e_shoff), 8},
                              {cubin_at + offsetof(Elf64_Ehdr, e_shnum), 2},
                              {dynamic_at + 8, 8},
                              {dynamic_at + 24, 8},
                              {table_at + sizeof(Elf64_Shdr) + offsetof(Elf64_Shdr, sh_link), 4}};
    for (std::size_t at = table_at; at < good_.size(); at += sizeof(Elf64_Shdr)) {
        fields.push_back({at + offsetof(Elf64_Shdr, sh_name), 4});
        fields.push_back({at + offsetof(Elf64_Shdr, sh_offset), 8});
        fields.push_back({at + offsetof(Elf64_Shdr, sh_size), 8});
    }
    for (const Field field : fields) {
        const std::uint64_t most = ~std::uint64_t{0} >> (64 - 8 * field.size);
        // Past the end of the file; negative if signed; and wrapping round when added to.
        for (const std::uint64_t value : {good_.size() + 1000, most / 2 + 1, most - 63, most}) {
            const GpuCode code = read(with(good_, field, value));
            EXPECT_EQ(code.kind, Kind::unread) << field.offset << " = " << value;
            EXPECT_TRUE(code.modules.empty());
        }
    }
    // Sizes of zero would otherwise keep the walk in one place.
    for (const Field field : {Field{container_at + 6, 2}, Field{entry_at + 4, 4}}) {
        EXPECT_EQ(read(with(good_, field, 0)).problem,
                  "is damaged: a header of its code is too short");
    }
}

TEST_F(AppBinary, APartMayNotRunOnIntoTheNext) {
    const std::string greedy = with(machine_code(61), payload_size, kernels.size() + 1);
    EXPECT_EQ(read(program(container(greedy) + containers_)).problem,
              "is damaged: a part of it is out of bounds");
}

TEST_F(AppBinary, WorkIsLimitedWhateverTheFileClaims) {
    const auto read_huge = [&](Field size_of_section, std::size_t size) {
        read(with(elf({{".nv_fatbin", ""}}), size_of_section, size));
        std::filesystem::resize_file(path("app"), std::uintmax_t{1} << 33);
        return cuda_compat::read_gpu_code(path("app"));
    };
    const std::size_t names_entry = elf({{".nv_fatbin", ""}}).size() - sizeof(Elf64_Shdr);
    const Field names_size{names_entry + offsetof(Elf64_Shdr, sh_size), 8};
    EXPECT_EQ(read_huge(names_size, os::mebibyte).kind, Kind::program);
    EXPECT_EQ(read_huge(names_size, std::size_t{1} << 32).problem, "has too many headers to read");

    EXPECT_EQ(read(program(std::string(8 * 500'000UL, '\0'))).problem,
              "has too many headers to read");
    EXPECT_EQ(read(library("a", repeated(dynamic(DT_NEEDED, 0), 1000))).links.size(), 1000);
    EXPECT_EQ(read(library("a", repeated(dynamic(DT_NEEDED, 0), 1001))).problem,
              "links too many libraries");
}

TEST_F(AppBinary, CallsThatLoadCodeAreNoticed) {
    for (const char* call :
         {"nvrtcCompileProgram", "libnvrtc.so.12", "__nvJitLinkCreate_12_0", "cuModuleLoadDataEx",
          "cuLibraryLoadData", "cudaLibraryLoadFromFile", "clCreateProgramWithSource"}) {
        EXPECT_TRUE(read(library(call, "")).loads_code) << call;
    }
    EXPECT_FALSE(read(library("cuInit\0cudaLaunchKernel\0libcuda.so.1"s, "")).loads_code);
}

TEST_F(AppBinary, ACompilerThatIsNotImportedIsNoticed) {
    for (const char* constant : {"nvrtc: error: ", "libnvrtc.so.12", "libnvJitLink.so"}) {
        EXPECT_TRUE(read(elf({{".rodata", "usage\0"s + constant}})).loads_code) << constant;
    }
    EXPECT_FALSE(read(elf({{".rodata", "cuModuleLoad\0cuLibraryLoadData"s}})).loads_code);
}

TEST_F(AppBinary, OtherFilesAreToldApart) {
    const std::tuple<std::string, std::string, Kind> cases[] = {
        {"empty", "", Kind::data},
        {"table.bin", std::string(9000, '\1'), Kind::data},
        {"run.sh", "#!/bin/sh\n", Kind::data},
        {"a", "\x1f\x8b\x08", Kind::packed},
        {"a", "PK\3\4", Kind::packed},
        {"a", "\xfd\x37zXZ", Kind::packed},
        {"a", std::string(257, '\0') + "ustar", Kind::packed},
        {"32-bit", with(good_, {EI_CLASS, 1}, ELFCLASS32), Kind::packed},
        {"upx", with(good_, {offsetof(Elf64_Ehdr, e_shnum), 2}, 0), Kind::packed},
        {"a", kernels, Kind::loose_code},
        {"a", containers_, Kind::loose_code},
        {"a", "// by hand\r\n.version 8.0\r\n.target sm_50\r\n", Kind::loose_code},
        {"K.PTX", "", Kind::loose_code},
        {"k.cu", "", Kind::loose_code},
        {"k.cl", "", Kind::loose_code},
    };
    for (const auto& [name, bytes, kind] : cases) {
        EXPECT_EQ(read(bytes, name), (GpuCode{name, kind})) << name << " " << printable(bytes);
    }
}

TEST_F(AppBinary, WhatCannotBeOpenedIsSaidSo) {
    EXPECT_EQ(cuda_compat::read_gpu_code(path("gone")),
              (GpuCode{"gone", Kind::unread, "is missing"}));
    ASSERT_EQ(::mkfifo(path("pipe").c_str(), 0600), 0);
    std::filesystem::create_directory(path("folder"));
    std::filesystem::create_symlink("loop", path("loop"));
    for (const char* name : {"pipe", "folder", "loop"}) {
        const GpuCode code = cuda_compat::read_gpu_code(path(name));
        EXPECT_EQ(code.kind, Kind::unread) << name;
        EXPECT_TRUE(code.problem.starts_with("cannot be read (")) << code.problem;
    }
}

}  // namespace
}  // namespace retime::testing::app_binary_test
