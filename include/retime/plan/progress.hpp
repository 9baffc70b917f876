// What a started task's own progress says about its run time.
#pragma once

#include <optional>

#include "retime/model/host.hpp"

namespace retime::plan {

// Whether its progress has stood still for longer than it took to get there.
bool has_stalled(const Progress& progress);

// The whole run time at the pace so far, if the app has reported enough and has not stalled.
std::optional<Seconds> projected_time(const Progress& progress);

// Whether a task that needs `time` is too close to `limit` to count on.
bool is_too_close(Seconds time, Seconds limit);

}  // namespace retime::plan
