// The clients that `split` adds to a host: their folders. launcher.hpp has how they come to run.
#pragma once

#include "retime/boinc/host_identity.hpp"
#include "retime/client/client.hpp"

namespace retime::client {

// Where a host's extra clients have their folders. It is inside the main client's, which its user
// can write to under any sandbox, and which a purge removes with its account keys.
os::Path split_dir_of(const os::Path& main_dir);

// There from the first step of `split` to the last of `join`.
os::Path split_record_of(const os::Path& main_dir);

// Those that are complete. None for a host that is not split.
std::vector<os::Path> extra_data_dirs(const os::Path& main_dir);

// Nothing unless this is an extra client's folder.
std::optional<os::Path> main_dir_of(const os::Path& data_dir);

bool uses_account_manager(const os::Path& data_dir);

// The same at every split of this host, so that a server gives the client its old record again.
std::string derived_cpid(std::string_view main_cpid, std::string_view name);

// The bytes that a new client needs at once: its copies, and its own download of each GPU app.
std::uintmax_t room_for_extra_client(const boinc::DataDirFiles& main);

struct NewClient {
    std::string cpid;
    std::map<os::Path, std::string> settings;  // by relative path, in place of the main client's
    std::set<std::string> projects;
    boinc::ProjectSwitches switches;
};

void make_split_dir(const os::Path& main_dir);

// The folder appears whole or not at all.
void create_data_dir(const os::Path& data_dir, const boinc::DataDirFiles& main,
                     const NewClient& client);

// For a stopped client. Attaching over RPC would ask for CPU work at once. It may be repeated.
void add_projects(const os::Path& data_dir, const boinc::DataDirFiles& main,
                  const NewClient& client);

// The folder vanishes whole or not at all.
void remove_data_dir(const os::Path& data_dir);

// With whatever a run that was killed has left half made, or half removed.
void remove_split_dir(const os::Path& main_dir);

}  // namespace retime::client
