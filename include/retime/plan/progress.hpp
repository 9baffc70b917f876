// What a started task's own progress says about its run time.
#pragma once

#include <optional>

#include "retime/model/host.hpp"

namespace retime::plan {

// The whole run time at the pace so far, if the app has reported enough to tell.
std::optional<Seconds> projected_time(const Progress& progress);

// Whether a task that needs `time` is too close to `limit` to count on.
bool is_too_close(Seconds time, Seconds limit);

}  // namespace retime::plan
