#include "retime/plan/survival.hpp"

#include <algorithm>

#include "retime/plan/limits.hpp"
#include "retime/plan/progress.hpp"

namespace retime::plan {

void keep_started_tasks_alive(const Host& host, std::vector<Change>& changes) {
    const auto after = [&](const ValueId& id, double now) {
        const auto change = std::ranges::find(changes, id, &Change::id);
        return change == changes.end() ? now : change->new_value;
    };
    for (const Project& project : host.projects) {
        for (const Task& task : project.tasks) {
            if (task.finished || !task.progress) continue;
            const Workunit& workunit = project.workunits[task.workunit];
            const ValueId id{Field::bound, project.url, workunit.name};
            const Ops bound{after(id, workunit.bound.value.value)};
            const Flops flops{
                after(flops_id_of(project, task), project.resources_of(task).flops.value.value)};
            const Seconds needed = projected_time(*task.progress).value_or(task.progress->elapsed);
            if (needed <= effective_limit(bound, flops) ||
                task.progress->elapsed < effective_limit(bound, flops) * credible_share_of_limit) {
                continue;
            }

            const MinLimit demand{flops, needed * rescue_factor};
            std::erase_if(changes, [&](const Change& change) { return change.id == id; });
            const Ops raised = least_bound(workunit.bound.value, {&demand, 1});
            if (raised == workunit.bound.value) continue;
            changes.push_back({id, workunit.bound.value.value, raised.value,
                               "keeps a started task alive through the restart",
                               workunit.bound.span});
        }
    }
}

}  // namespace retime::plan
