#include "retime/plan/first_limits.hpp"

#include <cmath>

#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

Ops first_bound(const Project& project, const Workunit& workunit, const EditHistory& edit_history) {
    return Ops{edit_history.original_of({Field::bound, project.url, workunit.name},
                                        workunit.bound.value.value)};
}

// The job log names no version, so the edit is known by its value.
Flops first_flops(const Project& project, const LoggedJob& job, const EditHistory& edit_history) {
    const auto& edits = edit_history.edits();
    for (auto entry = edits.lower_bound({Field::flops, project.url, ""});
         entry != edits.end() && entry->first.field == Field::flops &&
         entry->first.project == project.url;
         ++entry) {
        const Edit& edit = entry->second;
        if (std::abs(edit.written / job.flops.value - 1) < 1e-4) return Flops{edit.original};
    }
    return job.flops;
}

}  // namespace

Seconds first_limit_of(const Project& project, const Task& task, const EditHistory& edit_history) {
    if (!project.versions[task.version].has_time_limit || task.progress->is_sporadic) return {};
    const Workunit& workunit = project.workunits[task.workunit];
    const Ops bound = first_bound(project, workunit, edit_history);
    const Flops flops{edit_history.original_of(flops_id_of(project, task),
                                               project.resources_of(task).flops.value.value)};
    const Seconds limit = effective_limit(bound, flops);
    const bool has_outlived_it_alone =
        bound == workunit.bound.value && task.progress->elapsed > limit;
    return has_outlived_it_alone ? Seconds{} : limit;
}

std::optional<SavedTask> as_saved(const Project& project, const LoggedJob& job,
                                  const EditHistory& edit_history) {
    // A server names a task after its workunit, and adds _0, _1 and so on.
    for (const std::string& workunit : {job.task, job.task.substr(0, job.task.rfind('_'))}) {
        const auto edit = edit_history.edits().find({Field::bound, project.url, workunit});
        if (edit == edit_history.edits().end()) continue;
        const TaskRun run{.elapsed = job.elapsed,
                          .outcome = TaskOutcome::succeeded,
                          .first_limit = effective_limit(Ops{edit->second.original},
                                                         first_flops(project, job, edit_history))};
        if (!run.was_saved()) break;
        return SavedTask{project.url, job.task, job.elapsed, run.first_limit};
    }
    return std::nullopt;
}

std::optional<Risk> quickest_abort(Host host, const Speeds& speeds, const EditHistory& edit_history,
                                   const Policy& policy, WallTime now) {
    for (Project& project : host.projects) {
        for (Workunit& workunit : project.workunits) {
            workunit.bound.value = first_bound(project, workunit, edit_history);
        }
        for (Task& task : project.tasks) task.progress.reset();
    }
    std::vector<Risk> risks = make_plan(host, speeds, edit_history, policy, now).risks;
    std::erase_if(risks, [](const Risk& risk) { return !risk.will_be_aborted(); });
    if (risks.empty()) return std::nullopt;
    return std::ranges::min(risks, {}, &Risk::limit);
}

}  // namespace retime::plan
