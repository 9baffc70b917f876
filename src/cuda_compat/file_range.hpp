// A stretch of a stranger's binary file. Nothing can be read outside it, and the ranges of a file
// share one budget of reads, so a reader made of them needs no other guard.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "retime/os/regular_file.hpp"

namespace retime::cuda_compat {

// Its message follows the file's name in a sentence.
struct BadBinary : std::runtime_error {
    using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_damaged(std::string_view reason);

class FileRange {
public:
    struct ReadBudget {
        std::uint64_t reads = 0;
        std::uint64_t bytes = 0;
    };

    FileRange(const os::RegularFile& file, ReadBudget& budget)
        : file_(&file), budget_(&budget), size_(file.status().size) {}

    std::uint64_t size() const { return size_; }
    bool empty() const { return size_ == 0; }

    FileRange part(std::uint64_t offset, std::uint64_t size) const;

    // Splits `size` bytes off the front.
    FileRange take(std::uint64_t size);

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
    ReadBudget* budget_;
    std::uint64_t start_ = 0;
    std::uint64_t size_;
};

}  // namespace retime::cuda_compat
