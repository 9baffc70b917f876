#include "retime/os/lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

namespace retime::os {
namespace {

struct flock whole_file() {
    struct flock range {};
    range.l_type = F_WRLCK;
    range.l_whence = SEEK_SET;
    return range;
}

}  // namespace

std::optional<Descriptor> lock_folder(const Path& folder) {
    Descriptor handle{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (!handle) throw_errno("open", folder.native());
    if (::flock(handle.get(), LOCK_EX | LOCK_NB) == 0) return handle;
    if (errno != EWOULDBLOCK) throw_errno("lock", folder.native());
    return std::nullopt;
}

std::optional<Descriptor> lock_file(const Path& path) {
    Descriptor handle{
        ::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644)};
    if (!handle) throw_errno("open", path.native());
    struct flock range = whole_file();
    if (::fcntl(handle.get(), F_SETLK, &range) == 0) return handle;
    if (errno != EAGAIN && errno != EACCES) throw_errno("lock", path.native());
    return std::nullopt;
}

std::optional<int> lock_holder(const Path& path) {
    const Descriptor handle{::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    struct flock range = whole_file();
    if (!handle || ::fcntl(handle.get(), F_GETLK, &range) != 0 || range.l_type == F_UNLCK) {
        return std::nullopt;
    }
    return range.l_pid;
}

}  // namespace retime::os
