// The client's time limit, and what a started task's progress says about its run time.
#pragma once

#include <optional>

#include "retime/model/host.hpp"

namespace retime::plan {

// bound / flops, except that the client turns a limit under 120 s into 12 h.
Seconds effective_limit(Ops bound, Flops flops);

// Many apps start slowly, so progress counts only from one of these.
inline constexpr double credible_fraction = 0.05;
inline constexpr double credible_share_of_limit = 0.1;

// A task that is running out of time gets at least this many times what it is known to need.
inline constexpr double rescue_factor = 4;

// Whether its progress has stood still for longer than it took to get there.
bool has_stalled(const Progress& progress);

// The whole run time at the pace so far, if the app has reported enough and has not stalled.
std::optional<Seconds> projected_time(const Progress& progress);

// Whether a task that needs `time` is too close to `limit` to count on.
bool is_too_close(Seconds time, Seconds limit);

}  // namespace retime::plan
