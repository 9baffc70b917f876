#include "region.hpp"

namespace retime::boinc {

void throw_damaged(std::string_view reason) {
    throw BadBinary("is damaged: " + std::string{reason});
}

Region Region::part(std::uint64_t offset, std::uint64_t size) const {
    if (offset > size_ || size > size_ - offset) throw_damaged("a part of it is out of bounds");
    Region inner = *this;
    inner.start_ += offset;
    inner.size_ = size;
    return inner;
}

Region Region::take(std::uint64_t size) {
    const Region front = part(0, size);
    *this = part(size, size_ - size);
    return front;
}

std::string Region::bytes() const {
    if (allowance_->reads == 0 || size_ > allowance_->bytes) {
        throw BadBinary("has too many headers to read");
    }
    allowance_->reads -= 1;
    allowance_->bytes -= size_;
    std::string raw = file_->read(start_, size_);
    if (raw.size() != size_) throw BadBinary("shrank while it was being read");
    return raw;
}

}  // namespace retime::boinc
