// Finds data folders, and the clients that are running in them.
#pragma once

#include <optional>
#include <set>

#include "retime/os/process.hpp"

namespace retime::client {

// By the lock and by /proc, since a client with allow_multiple_clients takes no lock. Throws if
// there are several, or one that we cannot see.
std::optional<os::Process> find_client(const os::Path& data_dir);

// By /proc alone, and so safe while we hold the client's lock.
std::vector<os::Process> clients_working_in(const os::Path& data_dir);

std::vector<os::Process> all_clients();

// Whether it would be found without a running client.
bool is_usual_place(const os::Path& data_dir);

// The given folder, else the running client's, else the first of the usual places that holds a
// state file. Canonical. Nothing only if none was given and none is found.
std::optional<os::Path> locate_data_dir(const std::optional<os::Path>& given);

struct ClientList {
    std::set<os::Path> data_dirs;
    std::optional<os::Path> given;  // as it is among them
    std::vector<int> unreachable;   // clients that run in none of them, such as those in containers
};

// The given folder, every running client's, and each of the usual places that holds a state file.
ClientList list_clients(const std::optional<os::Path>& given);

}  // namespace retime::client
