// A file that may be hostile, open for reading at any offset.
#pragma once

#include <optional>
#include <string>

#include "retime/os/descriptor.hpp"
#include "retime/os/file.hpp"

namespace retime::os {

class RegularFile {
public:
    // Gives nothing if the file does not exist, and refuses anything but a regular file.
    static std::optional<RegularFile> open(const Path& path);

    const FileStatus& status() const { return status_; }

    // Fewer than `size` bytes come back only where the file ends.
    std::string read(std::size_t offset, std::size_t size) const;

private:
    RegularFile(Path path, Descriptor descriptor, const FileStatus& status)
        : path_(std::move(path)), descriptor_(std::move(descriptor)), status_(status) {}

    Path path_;
    Descriptor descriptor_;
    FileStatus status_;
};

}  // namespace retime::os
