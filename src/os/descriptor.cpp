#include "retime/os/descriptor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "retime/model/error.hpp"

namespace retime::os {

Descriptor::~Descriptor() {
    if (fd_ < 0) return;
    const int pending = errno;
    ::close(fd_);
    errno = pending;
}

void throw_errno(std::string_view action, std::string_view subject) {
    const int error = errno;
    const auto message = fmt::format("cannot {} {}: {}", action, subject, std::strerror(error));
    if (error == EACCES || error == EPERM) {
        throw Error(Failure::permission, message,
                    "run this with sudo. If you did, let the data folder's owner use that file");
    }
    throw Error(Failure::io, message,
                error == ENOSPC || error == EDQUOT ? "free some disk space" : "");
}

}  // namespace retime::os
