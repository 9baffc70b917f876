// The changes that put back what we overwrote.
#include <fmt/core.h>

#include "bounds.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/limits.hpp"
#include "retime/plan/planner.hpp"

namespace retime::plan {
namespace {

class ProjectUndo {
public:
    ProjectUndo(const Project& project, const EditHistory& edit_history, Plan& plan)
        : project_(project),
          edit_history_(edit_history),
          plan_(plan),
          keeps_its_bound_(project.workunits.size()) {}

    void run() {
        for (const Task& task : project_.tasks) {
            if (task.finished || !project_.versions[task.version].has_time_limit) continue;
            if (task.progress) spare_started_task(task);
            if (project_.has_app_info) spare_later_task(task);
        }
        restore_values();
        Bounds bounds{project_, edit_history_, plan_.changes};
        for (MinLimit& limit : required_) bounds.require(std::move(limit));
        bounds.raise(Keep::planned_limits, plan_.changes);
        for (Change& change : plan_.changes) {
            change.is_final |=
                change.id.project == project_.url && later_.contains(change.id.target);
        }
    }

private:
    // On the anonymous platform, a task that arrived after our edit came with a limit under our
    // flops.
    void spare_later_task(const Task& task) {
        const Flops flops = project_.resources_of(task).flops.value;
        const Edit* const edit =
            edit_history_.edit_behind(flops_id_of(project_, task), flops.value);
        if (edit == nullptr || task.received <= edit->at || keeps_its_bound_[task.workunit]) return;
        required_.push_back({&task, effective_limit(original_bound(task), flops),
                             "keeps the time limit that the task came with"});
        later_.insert(project_.workunits[task.workunit].name);
    }

    void spare_started_task(const Task& task) {
        const Ops bound = project_.workunits[task.workunit].bound.value;
        const Flops flops = project_.resources_of(task).flops.value;
        const Flops original_flops{
            edit_history_.original_of(flops_id_of(project_, task), flops.value)};
        const Seconds time = projected_time(*task.progress).value_or(task.progress->elapsed);
        const Seconds limit = effective_limit(original_bound(task), original_flops);
        const Seconds limit_today = effective_limit(bound, flops);
        if (!is_too_close(time, limit) || limit_today <= limit) return;

        keeps_its_bound_[task.workunit] = true;
        if (is_too_close(time, effective_limit(bound, original_flops))) {
            required_.push_back(
                {&task, limit_today, "the task has started, and would otherwise time out"});
        }
        plan_.findings.push_back(
            {FindingCode::limit_kept, Severity::warning,
             fmt::format("{}: {} keeps its raised time limit, because it needs at least {} and the "
                         "original limit is {}",
                         project_.name, task.name, duration_text(time), duration_text(limit)),
             "nothing to do: the raised limit goes when the task ends"});
    }

    Ops original_bound(const Task& task) const {
        const Workunit& workunit = project_.workunits[task.workunit];
        return Ops{edit_history_.original_of({Field::bound, project_.url, workunit.name},
                                             workunit.bound.value.value)};
    }

    void restore_values() {
        for (std::size_t i = 0; i < project_.workunits.size(); ++i) {
            const Workunit& workunit = project_.workunits[i];
            if (!keeps_its_bound_[i]) {
                restore(Field::bound, workunit.name, workunit.bound.value.value,
                        workunit.bound.span);
            }
            if (const auto& own = workunit.own_resources) {
                restore(Field::flops, workunit.name, own->flops.value.value, own->flops.span);
            }
        }
        for (const AppVersion& version : project_.versions) {
            const XmlValue<Flops>& flops = version.resources.flops;
            restore(Field::flops, key_of(version), flops.value.value, flops.span,
                    project_.has_app_info);
        }
        restore(Field::dcf, project_.url, project_.dcf.value, project_.dcf.span);
    }

    void restore(Field field, const std::string& target, double current, Span span,
                 bool in_app_info = false) {
        ValueId id{field, project_.url, target};
        const double original = edit_history_.original_of(id, current);
        if (original == current) return;
        plan_.changes.push_back(
            {std::move(id), current, original, "the original value", span, in_app_info});
    }

    const Project& project_;
    const EditHistory& edit_history_;
    Plan& plan_;
    std::vector<bool> keeps_its_bound_;  // by workunit
    std::vector<MinLimit> required_;
    std::set<std::string> later_;  // the workunits that spare_later_task chose
};

}  // namespace

Plan make_undo_plan(const Host& host, const EditHistory& edit_history) {
    Plan plan;
    for (const Project& project : host.projects) ProjectUndo{project, edit_history, plan}.run();
    return plan;
}

}  // namespace retime::plan
