// The few figures that sum up a host. Each is unknown unless it is known for every client.
#pragma once

#include <span>

#include "retime/report/report.hpp"

namespace retime::report {

struct Totals {
    std::optional<std::size_t> tasks_at_risk;
    std::optional<double> least_headroom;  // also unknown if there is no task to judge
    std::optional<std::size_t> restarts;
    std::optional<std::size_t> tasks_saved;
    std::optional<bool> is_protected;
    std::optional<WallTime> last_success;  // of the client that has gone longest without one
};

Totals totals_of(std::span<const Report> reports);

// Whether its plan describes a client's tasks, so that no risk in it means that there is none.
bool has_judged_tasks(const Report& report);

}  // namespace retime::report
