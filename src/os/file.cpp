#include "retime/os/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "retime/model/error.hpp"
#include "retime/os/descriptor.hpp"
#include "retime/os/identity.hpp"
#include "retime/os/regular_file.hpp"

namespace retime::os {
namespace {

FileStatus to_status(const struct stat& facts) {
    return {facts.st_uid,
            facts.st_gid,
            facts.st_mode & 0777U,
            facts.st_dev,
            facts.st_ino,
            static_cast<std::size_t>(facts.st_size),
            facts.st_ctim.tv_sec * 1'000'000'000 + facts.st_ctim.tv_nsec};
}

bool means_absent(int error) {
    return error == ENOENT || error == ENOTDIR;
}

// Faulting a large state file's buffer in a page at a time would take longer than reading it.
void make_room(std::string& text, std::size_t size) {
    constexpr std::size_t huge_page = 2 * mebibyte;
    text.reserve(size);
    void* start = text.data();
    if (std::size_t room = size; std::align(huge_page, huge_page, start, room)) {
        ::madvise(start, room - room % huge_page, MADV_HUGEPAGE);
    }
    text.resize(size);
}

enum class Excess { refuse, skip };

std::optional<File> read_up_to(const Path& path, std::size_t limit, Excess excess) {
    const auto file = RegularFile::open(path);
    if (!file) return std::nullopt;
    const std::size_t size = file->status().size;
    if (size > limit && excess == Excess::refuse) {
        throw Error(Failure::bad_input, fmt::format("{} is larger than the limit of {} MiB",
                                                    path.native(), limit / mebibyte));
    }
    const std::size_t wanted = std::min(size, limit);
    return File{path, file->read(size - wanted, wanted), file->status()};
}

void write_all(const Descriptor& file, std::string_view text, const Path& path) {
    while (!text.empty()) {
        const ssize_t count = ::write(file.get(), text.data(), text.size());
        if (count < 0) throw_errno("write", path.native());
        text.remove_prefix(static_cast<std::size_t>(count));
    }
}

// Before glibc 2.33, AT_EACCESS answers for root while we act as another user. eaccess does not,
// but overlooks a read-only mount.
bool may_access(const Path& path, int mode) {
    return ::faccessat(AT_FDCWD, path.c_str(), mode, AT_EACCESS) == 0 &&
           (::eaccess(path.c_str(), mode) == 0 || errno != EACCES);
}

void copy_access(const Descriptor& file, const FileStatus& like, const Path& path) {
    if (::fchmod(file.get(), like.permissions) != 0) throw_errno("set the mode of", path.native());
    struct stat facts {};
    if (::fstat(file.get(), &facts) != 0) throw_errno("examine", path.native());
    if (facts.st_uid == like.owner && facts.st_gid == like.group) return;
    const AsRoot root;  // safe: the descriptor is of a file that we have just created
    if (::fchown(file.get(), like.owner, like.group) != 0) {
        throw_errno("set the owner of", path.native());
    }
}

bool can_copy_access(const FileStatus& like) {
    const Credentials us = acting_credentials();
    return started_as_root() ||
           (like.owner == us.user &&
            (like.group == us.group || std::ranges::count(us.groups, like.group) > 0));
}

// By chattr, which binds root too.
bool is_write_protected(const Path& path) {
    const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    int flags = 0;
    return file && ::ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0 &&
           (flags & (FS_IMMUTABLE_FL | FS_APPEND_FL)) != 0;
}

// Empty for a file that is absent.
std::string mount_of(const Path& path) {
    const Descriptor node{::open(path.c_str(), O_PATH | O_CLOEXEC)};
    if (!node && !means_absent(errno)) throw_errno("open", path.native());
    std::ifstream facts{fmt::format("/proc/self/fdinfo/{}", node.get())};
    std::string line;
    while (std::getline(facts, line) && !line.starts_with("mnt_id:")) {
    }
    return line;
}

}  // namespace

std::optional<RegularFile> RegularFile::open(const Path& path) {
    // Without O_NONBLOCK, a pipe of this name would hang the run.
    Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (!file && means_absent(errno)) return std::nullopt;
    struct stat facts {};
    if (!file || ::fstat(file.get(), &facts) != 0) throw_errno("open", path.native());
    if (!S_ISREG(facts.st_mode)) {
        throw Error(Failure::bad_input, fmt::format("{} is not a regular file", path.native()));
    }
    return RegularFile{path, std::move(file), to_status(facts)};
}

std::string RegularFile::read(std::size_t offset, std::size_t size) const {
    std::string text;
    make_room(text, size);
    for (std::size_t done = 0; done < text.size();) {
        const ssize_t count = ::pread(descriptor_.get(), &text[done], text.size() - done,
                                      static_cast<off_t>(offset + done));
        if (count < 0) throw_errno("read", path_.native());
        if (count == 0) text.resize(done);
        done += static_cast<std::size_t>(count);
    }
    return text;
}

bool FileStatus::others_may_write() const {
    return (permissions & S_IWOTH) != 0 || ((permissions & S_IWGRP) != 0 && group != 0);
}

std::optional<File> read_file(const Path& path, std::size_t size_limit) {
    return read_up_to(path, size_limit, Excess::refuse);
}

std::optional<File> read_tail(const Path& path, std::size_t size) {
    return read_up_to(path, size, Excess::skip);
}

std::optional<FileStatus> status_of(const Path& path) {
    struct stat facts {};
    if (::stat(path.c_str(), &facts) == 0) return to_status(facts);
    if (!means_absent(errno)) throw_errno("examine", path.native());
    return std::nullopt;
}

FileStatus status_of_existing(const Path& path) {
    if (const auto status = status_of(path)) return *status;
    throw Error(Failure::no_data, fmt::format("{} has gone", path.native()),
                "check that its disk is mounted");
}

Path resolved(const Path& path) {
    std::error_code error;
    Path target = std::filesystem::canonical(path, error);
    errno = error.value();
    if (error) throw_errno("follow", path.native());
    return target;
}

bool name_exists(const Path& path) {
    struct stat facts {};
    if (::lstat(path.c_str(), &facts) == 0) return true;
    if (!means_absent(errno)) throw_errno("examine", path.native());
    return false;
}

bool may_write(const Path& path) {
    return may_access(path, W_OK);
}

bool may_run(const Path& path) {
    return may_access(path, X_OK);
}

std::optional<std::string> why_not_replaceable(const File& file) {
    // A running client renames its state file as it saves, so the file may be absent just now.
    std::error_code absent;
    const Path real = std::filesystem::canonical(file.path, absent);
    const Path& target = absent ? file.path : real;
    const Path folder = target.parent_path();
    const std::string user = user_name(acting_credentials().user);
    if (!may_write(folder)) {
        return fmt::format("user {} may not write to the folder {}", user, folder.native());
    }
    if (!can_copy_access(file.status)) {
        return fmt::format("it belongs to {}:{}, and user {} could not keep it so",
                           user_name(file.status.owner), group_name(file.status.group), user);
    }
    if (is_write_protected(target)) return "chattr has made it immutable or append-only";
    if (const auto mount = mount_of(target); !mount.empty() && mount != mount_of(folder))
        return "it is mounted by itself";
    return std::nullopt;
}

Replacement::Replacement(Path target, std::string_view text, const FileStatus& like)
    : target_(std::move(target)), temporary_(target_.native() + ".retime-new") {
    ::unlink(temporary_.c_str());  // left by a crash; O_EXCL reports any that will not go
    const Descriptor file{
        ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (!file) throw_errno("create", temporary_.native());
    try {
        write_all(file, text, temporary_);
        copy_access(file, like, temporary_);
        if (::fsync(file.get()) != 0) throw_errno("sync", temporary_.native());
    } catch (...) {
        ::unlink(temporary_.c_str());
        throw;
    }
}

Replacement::~Replacement() {
    ::unlink(temporary_.c_str());
}

void Replacement::commit(const std::function<void()>& renamed) {
    if (::rename(temporary_.c_str(), target_.c_str()) != 0) {
        throw_errno("replace", target_.native());
    }
    renamed();
    sync_folder_of(target_);
}

void write_private_file(const Path& path, std::string_view text) {
    const Credentials us = acting_credentials();
    Replacement{path, text, {us.user, us.group, 0600}}.commit();
}

void overwrite(const File& file, std::string_view text) {
    const std::string& name = file.path.native();
    const Descriptor handle{::open(name.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    struct stat facts {};
    if (!handle || ::fstat(handle.get(), &facts) != 0) throw_errno("write", name);
    if (to_status(facts) != file.status) {
        throw Error(Failure::deferred,
                    "another program changed " + name + " during the edit, so nothing was written",
                    "run this again");
    }
    const auto write_padded = [&](std::string padded) {
        padded.resize(std::max(file.text.size(), text.size()), '\n');
        if (::lseek(handle.get(), 0, SEEK_SET) != 0) throw_errno("write", name);
        write_all(handle, padded, file.path);
    };
    write_padded(file.text);  // takes the room first
    write_padded(std::string{text});
    if (::ftruncate(handle.get(), static_cast<off_t>(text.size())) != 0 ||
        ::fsync(handle.get()) != 0) {
        throw_errno("write", name);
    }
}

void sync_folder_of(const Path& path) {
    const Path folder = path.parent_path();
    const Descriptor handle{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    // Some file systems cannot sync a folder, and say so with EINVAL.
    if (!handle || (::fsync(handle.get()) != 0 && errno != EINVAL)) {
        throw_errno("sync", folder.native());
    }
}

void rename_file(const Path& from, const Path& to) {
    if (::rename(from.c_str(), to.c_str()) != 0) throw_errno("replace", to.native());
    sync_folder_of(to);
}

void remove_file(const Path& path) {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) throw_errno("remove", path.native());
    sync_folder_of(path);
}

void make_folder(const Path& path) {
    if (::mkdir(path.c_str(), 0700) == 0) {
        sync_folder_of(path);
    } else if (errno != EEXIST) {
        throw_errno("create", path.native());
    }
}

std::vector<Path> entries_of(const Path& folder) {
    std::vector<Path> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator at{folder, error}, end; !error && at != end;
         at.increment(error)) {
        entries.push_back(at->path());
    }
    errno = error.value();
    if (error && !means_absent(errno) && errno != ESRCH) throw_errno("list", folder.native());
    return entries;
}

std::uintmax_t free_space(const Path& folder) {
    struct statvfs facts {};
    if (::statvfs(folder.c_str(), &facts) != 0) throw_errno("examine", folder.native());
    return std::uintmax_t{facts.f_bavail} * facts.f_frsize;
}

// Not TMPDIR, which may be root's alone.
ScratchFolder::ScratchFolder() {
    for (const Path parent : {"/tmp", "/dev/shm"}) {
        if (!may_write(parent) || free_space(parent) < mebibyte) continue;
        if (std::string name = parent / "boinc-retime-XXXXXX"; ::mkdtemp(name.data()) != nullptr) {
            path_ = name;
            return;
        }
    }
    throw Error(Failure::io, "neither /tmp nor /dev/shm has room for a scratch folder");
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace retime::os
