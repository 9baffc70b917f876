// The data folders that runs have found by their clients' processes. A folder whose client a run
// had stopped when it died would otherwise never be found again.
#pragma once

#include "retime/client/discovery.hpp"
#include "retime/model/finding.hpp"

namespace retime::multi {

// As locate_data_dir, but while no client runs, a folder with an unfinished run comes first.
std::optional<os::Path> find_data_dir(const std::optional<os::Path>& given);

// As list_clients, and with them each remembered folder in which a run is unfinished.
client::ClientList list_known_clients(const std::optional<os::Path>& given);

// Gives a warning if it cannot, as that is no reason to leave a task unprotected.
std::optional<Finding> remember_data_dirs(std::set<os::Path> folders);

}  // namespace retime::multi
