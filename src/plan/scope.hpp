// The two halves of a project's plan, and what both work from.
#pragma once

#include "rate.hpp"
#include "retime/plan/planner.hpp"

namespace retime::plan {

struct Scope {
    const Project& project;
    const Rates& rates;
    const Policy& policy;
    WallTime now;
};

// Adds the changes to `flops` and the DCF.
void plan_estimates(const Scope& scope, Plan& plan);

// Adds the changes to bounds, the tasks at risk and each app's outlook.
void plan_bounds(const Scope& scope, Plan& plan);

// For an ignored project: adds no change and no risk.
void plan_nothing(const Scope& scope, Plan& plan);

// For an ignored project: adds only what keeps a restart, made for another project's sake, from
// shortening the limit of a task that is running.
void keep_limits_in_force(const Project& project, Plan& plan);

}  // namespace retime::plan
