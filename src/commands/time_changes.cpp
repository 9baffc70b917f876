#include "time_changes.hpp"

#include <algorithm>
#include <map>

#include "retime/plan/limits.hpp"

namespace retime::commands {

std::vector<report::TimeChange> time_changes(const Host& host, const std::vector<Change>& changes) {
    std::vector<report::TimeChange> rows;
    if (changes.empty()) return rows;
    std::map<ValueId, double> new_values;
    for (const Change& change : changes) new_values[change.id] = change.new_value;
    const auto after = [&](const ValueId& id, double before) {
        const auto found = new_values.find(id);
        return found == new_values.end() ? before : found->second;
    };

    for (const Project& project : host.projects) {
        const double dcf = project.uses_dcf ? project.dcf.value : 1;
        const double new_dcf = after({Field::dcf, project.url, project.url}, dcf);
        std::map<std::size_t, report::TimeChange> by_version;
        for (const Task& task : project.tasks) {
            if (task.finished) continue;
            const Workunit& workunit = project.workunits[task.workunit];
            const Ops bound = workunit.bound.value;
            const Flops flops = project.resources_of(task).flops.value;
            const Ops new_bound{after({Field::bound, project.url, workunit.name}, bound.value)};
            const Flops new_flops{after(flops_id_of(project, task), flops.value)};
            if (new_bound == bound && new_flops == flops && new_dcf == dcf) continue;

            report::TimeChange& row = by_version[task.version];
            const Seconds limit = plan::effective_limit(bound, flops);
            if (++row.tasks > 1 && limit >= row.old_limit) continue;
            row = {project.name,
                   label_of(project.versions[task.version]),
                   row.tasks,
                   limit,
                   plan::effective_limit(new_bound, new_flops),
                   workunit.estimate / flops * dcf,
                   workunit.estimate / new_flops * new_dcf};
        }
        for (auto& [version, row] : by_version) rows.push_back(std::move(row));
    }
    std::ranges::stable_sort(rows, std::greater{}, &report::TimeChange::tasks);
    return rows;
}

}  // namespace retime::commands
