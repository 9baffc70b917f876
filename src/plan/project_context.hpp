// The two halves of a project's plan, and what both work from.
#pragma once

#include "bounds.hpp"
#include "flops_estimate.hpp"
#include "retime/plan/planner.hpp"

namespace retime::plan {

struct ProjectContext {
    const Host& host;
    const Project& project;
    const FlopsEstimates& estimates;
    const Policy& policy;
    WallTime now;
};

// Adds the changes to `flops` and the DCF.
void plan_estimates(const ProjectContext& context, Plan& plan);

// Adds the tasks at risk and each app's headroom, and tells `bounds` the limits that tasks need.
void check_tasks(const ProjectContext& context, Bounds& bounds, Plan& plan);

}  // namespace retime::plan
