// What is still owed to a project that the user has told us to leave alone.
#include "retime/plan/limits.hpp"
#include "retime/plan/progress.hpp"
#include "scope.hpp"

namespace retime::plan {

void plan_nothing(const Scope& scope, Plan& plan) {
    // The cards cannot drain for another project while this one's tasks keep starting on them.
    Plan unused;
    plan_bounds(scope, unused);
    std::ranges::move(unused.unsafe_to_start, std::back_inserter(plan.unsafe_to_start));
    plan.findings.push_back({FindingCode::project_ignored, Severity::info,
                             scope.project.name + " is ignored, so its tasks are not judged",
                             "none is needed; boinc-retime config shows where that is set"});
}

void keep_limits_in_force(const Project& project, Plan& plan) {
    std::map<std::size_t, std::vector<MinLimit>> demands;
    for (const Task& task : project.tasks) {
        if (task.finished || !task.progress || !task.progress->limit_in_force) continue;
        if (has_stalled(*task.progress)) continue;
        demands[task.workunit].push_back(
            {project.resources_of(task).flops.value, *task.progress->limit_in_force});
    }
    for (const auto& [index, needed] : demands) {
        const Workunit& workunit = project.workunits[index];
        const Ops bound = least_bound(workunit.bound.value, needed);
        if (bound == workunit.bound.value) continue;
        const ValueId id{Field::bound, project.url, workunit.name};
        plan.changes.push_back({id, workunit.bound.value.value, bound.value,
                                "keeps the limit that it started with", workunit.bound.span});
    }
}

}  // namespace retime::plan
