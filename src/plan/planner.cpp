#include "retime/plan/planner.hpp"

#include "retime/plan/stranded.hpp"
#include "scope.hpp"

namespace retime::plan {

Plan make_plan(const Host& host, const Speeds& speeds, const EditHistory& edit_history,
               const Policy& policy, WallTime now) {
    const Paces paces{host.cards, speeds};
    Plan plan{.findings = paces.findings()};
    for (const Project& project : host.projects) {
        const Rates rates{host, project, paces, edit_history};
        const Scope scope{project, rates, policy.for_project(project.url), now};
        if (scope.policy.ignore) {
            plan_nothing(scope, plan);
            continue;
        }
        plan_bounds(scope, plan);
        plan_estimates(scope, plan);
        report_stranded_tasks(host, project, plan.findings);
    }
    if (!plan.has_work()) return plan;
    for (const Project& project : host.projects) {
        if (policy.for_project(project.url).ignore) keep_limits_in_force(project, plan);
    }
    return plan;
}

}  // namespace retime::plan
