// Reading files that may be hostile, and replacing files so that a crash leaves the old or the new.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retime/model/units.hpp"

namespace retime::os {

using Path = std::filesystem::path;

inline constexpr std::size_t mebibyte = std::size_t{1024} * 1024;

struct FileStatus {
    uid_t owner = 0;
    gid_t group = 0;
    mode_t permissions = 0;
    dev_t device = 0;
    ino_t inode = 0;
    std::size_t size = 0;
    std::int64_t changed_ns = 0;

    WallTime changed() const { return WallTime{std::chrono::nanoseconds{changed_ns}}; }
    bool others_may_write() const;  // than its owner, and root's group
    bool operator==(const FileStatus&) const = default;
};

struct File {
    Path path;
    std::string text;
    FileStatus status;
};

// Each gives nothing if the file does not exist, and refuses anything but a regular file.
std::optional<File> read_file(const Path& path, std::size_t size_limit);
std::optional<File> read_tail(const Path& path, std::size_t size);

std::optional<FileStatus> status_of(const Path& path);

// The same, for what ought to be there: throws no_data if it has gone.
FileStatus status_of_existing(const Path& path);

// With every link followed.
Path resolved(const Path& path);

// Whether anything has this name, even a link that leads nowhere.
bool name_exists(const Path& path);

// As the user that we act as.
bool may_write(const Path& path);
bool may_run(const Path& path);

// Why a Replacement could not take this file's place, as far as that shows without trying.
std::optional<std::string> why_not_replaceable(const File& file);

// A complete and synced file beside `target`, which takes its place on commit and else vanishes.
class Replacement {
public:
    // The file gets the owner and permissions of `like`.
    Replacement(Path target, std::string_view text, const FileStatus& like);
    Replacement(const Replacement&) = delete;
    ~Replacement();

    // `renamed` is called once the file is in place, which it stays even if the last sync fails.
    void commit(const std::function<void()>& renamed = [] {});

private:
    Path target_;
    Path temporary_;
};

// A Replacement, committed at once, that only the user we act as may read.
void write_private_file(const Path& path, std::string_view text);

// For a small file in a folder that we may not write to, such as /etc. A full disk leaves its
// meaning as it was, provided that trailing white space has none; a power cut may not.
void overwrite(const File& file, std::string_view text);

// Makes it durable that this name was added, replaced or removed.
void sync_folder_of(const Path& path);

// Each of these is durable when it returns.
void rename_file(const Path& from, const Path& to);
void remove_file(const Path& path);
void make_folder(const Path& path);

std::vector<Path> entries_of(const Path& folder);

std::uintmax_t free_space(const Path& folder);

// A new folder, private to the user that we act as, which goes with all that it holds.
class ScratchFolder {
public:
    // Throws if neither /tmp nor /dev/shm has room for a few small files.
    ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ~ScratchFolder();

    const Path& path() const { return path_; }

private:
    Path path_;
};

}  // namespace retime::os
