// A stretch of a stranger's binary file. Nothing can be read outside it, and the regions of a file
// share one allowance of work, so a reader made of them needs no other guard.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "retime/os/regular_file.hpp"

namespace retime::boinc {

// Its message follows the file's name in a sentence.
struct BadBinary : std::runtime_error {
    using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_damaged(std::string_view reason);

class Region {
public:
    struct Allowance {
        std::uint64_t reads = 0;
        std::uint64_t bytes = 0;
    };

    Region(const os::RegularFile& file, Allowance& allowance)
        : file_(&file), allowance_(&allowance), size_(file.status().size) {}

    std::uint64_t size() const { return size_; }
    bool empty() const { return size_ == 0; }

    Region part(std::uint64_t offset, std::uint64_t size) const;

    // Splits `size` bytes off the front.
    Region take(std::uint64_t size);

    std::string bytes() const;

    // The first `size` bytes, or all if there are fewer.
    std::string head(std::uint64_t size) const { return part(0, std::min(size, size_)).bytes(); }

    template <class Record>
    Record first() const {
        return part(0, sizeof(Record)).template records<Record>().front();
    }

    template <class Record>
    std::vector<Record> records() const {
        const std::string raw = bytes();
        std::vector<Record> all(raw.size() / sizeof(Record));
        if (!all.empty()) std::memcpy(all.data(), raw.data(), all.size() * sizeof(Record));
        return all;
    }

private:
    const os::RegularFile* file_;
    Allowance* allowance_;
    std::uint64_t start_ = 0;
    std::uint64_t size_;
};

}  // namespace retime::boinc
