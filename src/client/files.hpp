// Writes to a client's files. Each function is described at its namesake in Client.
#pragma once

#include "retime/client/client.hpp"

namespace retime::client {

os::Descriptor lock_files(const os::Path& data_dir);
void write_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits,
                 const WriteHooks& hooks);

std::string config_text(const os::Path& data_dir);
void write_config(const os::Path& data_dir, const std::string& text, const WriteHooks& hooks);

// Throws unless the disk holds the client's last save, our backup and the new file.
void require_room(const boinc::DataDirFiles& files);

}  // namespace retime::client
