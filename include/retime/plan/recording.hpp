// Turns what a running client shows into runs.
#pragma once

#include <map>

#include "retime/model/host.hpp"

namespace retime::plan {

// The most runs kept for one version on one card.
inline constexpr std::size_t runs_kept = 200;

// Brings the project's runs up to date with its tasks, and tells each started task its limit in
// force and since when its progress has stood still. `reported` are the ends of tasks that the
// client no longer lists. Returns the runs that changed.
std::vector<TaskRun> record_runs(Project& project, const std::vector<Card>& cards,
                                 const std::map<TaskId, TaskEnd>& reported, WallTime client_started,
                                 WallTime now);

std::vector<RunGroup> group_runs(const Project& project);

}  // namespace retime::plan
