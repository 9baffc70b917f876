#include "file_range.hpp"

namespace retime::cuda_compat {

void throw_damaged(std::string_view reason) {
    throw BadBinary("is damaged: " + std::string{reason});
}

FileRange FileRange::part(std::uint64_t offset, std::uint64_t size) const {
    if (offset > size_ || size > size_ - offset) throw_damaged("a part of it is out of bounds");
    FileRange inner = *this;
    inner.start_ += offset;
    inner.size_ = size;
    return inner;
}

FileRange FileRange::take(std::uint64_t size) {
    const FileRange front = part(0, size);
    *this = part(size, size_ - size);
    return front;
}

std::string FileRange::bytes() const {
    if (budget_->reads == 0 || size_ > budget_->bytes) {
        throw BadBinary("has too many headers to read");
    }
    budget_->reads -= 1;
    budget_->bytes -= size_;
    std::string raw = file_->read(start_, size_);
    if (raw.size() != size_) throw BadBinary("shrank while it was being read");
    return raw;
}

}  // namespace retime::cuda_compat
