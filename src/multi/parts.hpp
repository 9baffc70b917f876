// A host that `split` has given several clients stays one thing to its owner.
#pragma once

#include "clients.hpp"

namespace retime::multi {

// From the first step of `split` to the last of `join`. False if there is no telling.
bool is_split(const os::Path& data_dir);

// These folders, and those of their extra clients.
std::set<os::Path> with_extra_clients(std::set<os::Path> data_dirs);

// For `split` and `join`. Throws if these are the clients of several hosts.
os::Path main_client_among(const std::set<os::Path>& data_dirs);

// Once `command` has run on each client: adds what holds for the host as a whole.
void add_host_reports(commands::Command command, std::list<OneClient>& clients,
                      std::vector<report::Report>& reports);

// For `watch`: takes each step of `split` or `join` as it falls due, until it is interrupted.
report::Report watch_split(const commands::Context& context, const commands::Options& options);

}  // namespace retime::multi
