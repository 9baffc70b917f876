#include "retime/os/lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

namespace retime::os {
namespace {

struct flock whole_file() {
    struct flock range {};
    range.l_type = F_WRLCK;
    range.l_whence = SEEK_SET;
    return range;
}

Descriptor open_folder(const Path& folder) {
    Descriptor handle{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (!handle) throw_errno("open", folder.native());
    return handle;
}

// A pid has at most 22 bits, and goes above the time.
constexpr off_t time_span = off_t{1} << 40;
constexpr off_t heartbeat_span = time_span << 22;

}  // namespace

std::optional<Descriptor> lock_folder(const Path& folder) {
    Descriptor handle = open_folder(folder);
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

Descriptor show_heartbeat(const Path& folder, Heartbeat heartbeat) {
    Descriptor handle = open_folder(folder);
    struct flock range = whole_file();
    range.l_type = F_RDLCK;
    range.l_start =
        heartbeat.pid * time_span + static_cast<off_t>(heartbeat.time.time_since_epoch().count());
    range.l_len = 1;
    if (::fcntl(handle.get(), F_OFD_SETLK, &range) != 0) throw_errno("lock", folder.native());
    return handle;
}

std::vector<Heartbeat> heartbeats_on(const Path& folder) {
    const Descriptor handle{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    std::vector<Heartbeat> heartbeats;
    // The kernel tells of any one lock in a range, so the search goes on at both sides of its pid.
    for (std::vector<std::pair<off_t, off_t>> ranges{{0, heartbeat_span}}; !ranges.empty();) {
        const auto [start, end] = ranges.back();
        ranges.pop_back();
        if (start == end) continue;
        struct flock range = whole_file();
        range.l_start = start;
        range.l_len = end - start;
        if (!handle || ::fcntl(handle.get(), F_OFD_GETLK, &range) != 0) break;
        if (range.l_type == F_UNLCK || range.l_len != 1) continue;
        const off_t pid = range.l_start / time_span;
        heartbeats.push_back({static_cast<int>(pid), WallTime{Seconds{range.l_start % time_span}}});
        ranges.emplace_back(start, pid * time_span);
        ranges.emplace_back((pid + 1) * time_span, end);
    }
    std::ranges::sort(heartbeats, {}, &Heartbeat::pid);
    return heartbeats;
}

}  // namespace retime::os
