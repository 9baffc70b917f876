// The record of a split host. It holds no secret, so that a monitor of any user can read it.
#pragma once

#include "retime/model/split.hpp"
#include "retime/os/file.hpp"

namespace retime::store {

// Nothing if there is no such file. Throws if it is damaged, or is a later release's.
std::optional<SplitRecord> read_split_record(const os::Path& file);

void write_split_record(const os::Path& file, const SplitRecord& record);

}  // namespace retime::store
