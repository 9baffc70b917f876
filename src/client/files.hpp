// The real client's files. client.hpp has the contracts.
#pragma once

#include "rpc.hpp"

namespace retime::client {

// The state file and app_info.xml, in files.cpp.
os::Descriptor lock_files(const os::Path& data_dir);
void check_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits, bool is_running);
void write_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits,
                 const WriteHooks& hooks);

// Throws unless the disk could take the client's last save, our new file and our backup.
void require_room(const boinc::DataDirFiles& files);

// cc_config.xml, in config.cpp.
std::string config_text(const os::Path& data_dir);
void write_config(const os::Path& data_dir, const std::string& text, const WriteHooks& hooks);

// For the length of one RPC a copy takes the file's place; a link to /etc is moved, not followed.
void read_config(Rpc& rpc, const os::Process& client, const os::Path& data_dir,
                 const TemporaryConfig& temporary);
void stage_config(const os::Path& data_dir, const std::vector<ExcludeGpu>& rules);
void restore_config(const os::Path& data_dir);

}  // namespace retime::client
