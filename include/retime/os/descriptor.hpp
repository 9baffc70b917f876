// An owned file descriptor, and errno as an Error.
#pragma once

#include <string_view>
#include <utility>

namespace retime::os {

class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int fd) : fd_(fd) {}
    Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Descriptor();

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

// Throws "cannot <action> <subject>: <errno's text>", as a permission or an I/O failure.
[[noreturn]] void throw_errno(std::string_view action, std::string_view subject);

}  // namespace retime::os
