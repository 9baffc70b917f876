// The folders that runs have found by their clients' processes. One whose client a run had stopped
// when it died would otherwise never be found again.
#pragma once

#include "retime/client/discovery.hpp"
#include "retime/model/finding.hpp"

namespace retime::commands {

// As locate_data_folder, but while no client runs, a folder with an unfinished run comes first.
std::optional<os::Path> find_data_folder(const std::optional<os::Path>& given);

// The census, and with it each folder of the roster in which a run is unfinished.
client::ClientList census_with_roster(const std::optional<os::Path>& given);

// Gives a warning if it cannot, as that is no reason to leave a task unprotected.
std::optional<Finding> enrol(std::set<os::Path> folders);

}  // namespace retime::commands
