// When a plan is worth a restart.
#pragma once

#include <optional>

#include "retime/model/plan.hpp"

namespace retime::plan {

// The longest that `watch` goes without planning.
inline constexpr Seconds watch_interval{120};

// For a run that knows nothing of the next one. A task at risk is always worth it. Wrong estimates
// are once a day, as the server overwrites our `flops`.
bool justifies_restart(const Plan& plan, std::optional<WallTime> last_restart, WallTime now);

// How long until some run must make these changes; none if no task could fail.
std::optional<Seconds> next_fix_within(const Plan& plan);

bool is_due_within(const Plan& plan, Seconds horizon);

// For a watcher, who can leave a task alone until it is seen to be in trouble.
bool is_due_now(const Plan& plan);

// When the watcher should look again, if no task starts or ends first.
Seconds next_pass(const Host& host);

}  // namespace retime::plan
