// Whether anything looks after this client, and could rescue its tasks. docs/monitoring.md has the
// rule.
#pragma once

#include "retime/commands/data_dir.hpp"
#include "retime/os/lock.hpp"

namespace retime::commands {

// Fills in the report's `protection` and `restart_stats`, and adds findings of its own. Call it
// last, as it goes by the findings in `dir` and `report`.
void check_protection(DataDir& dir, const Host& host, report::Report& report);

bool prevents_a_restart(const Finding& finding);

// None if our records cannot be read.
std::optional<report::RestartStats> restart_stats_of(DataDir& dir);

// The heartbeats are those of the client's watchers.
std::optional<Finding> second_watcher(const std::vector<os::Heartbeat>& watchers);

// Adds a finding to `dir` if a new task could be lost between two runs that are this far apart.
void check_period(DataDir& dir, const Host& host, std::optional<Seconds> period);

// What a `fix` that has ended well shows of how this client is looked after.
store::Checker checker_after_fix(DataDir& dir);

}  // namespace retime::commands
