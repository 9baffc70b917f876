// The limits that tasks came with, before our edits, and the tasks that have outlived them.
#pragma once

#include "retime/plan/planner.hpp"

namespace retime::plan {

// For a started task. 0 if it has no limit, or must have had a longer one than we can work out.
Seconds first_limit_of(const Project& project, const Task& task, const EditHistory& edit_history);

// For a task that we know only from the job log. None unless our edit saved it.
std::optional<SavedTask> as_saved(const Project& project, const LoggedJob& job,
                                  const EditHistory& edit_history);

// Of the tasks that would run out of time as they came, the one that would do so soonest.
std::optional<Risk> quickest_abort(Host host, const Speeds& speeds, const EditHistory& edit_history,
                                   const Policy& policy, WallTime now);

}  // namespace retime::plan
