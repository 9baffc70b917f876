// A start recomputes every limit, and so can end a task that has been living on an older, longer
// one. Whatever else a restart is for, it must not do that.
#pragma once

#include "retime/model/plan.hpp"

namespace retime::plan {

// Adds to `changes`, or amends in them, the bounds that started tasks need to outlive a start.
void keep_started_tasks_alive(const Host& host, std::vector<Change>& changes);

}  // namespace retime::plan
