#include "retime/plan/undo.hpp"

#include <fmt/core.h>

#include "retime/model/text.hpp"
#include "retime/plan/limits.hpp"
#include "retime/plan/progress.hpp"

namespace retime::plan {
namespace {

class ProjectUndo {
public:
    ProjectUndo(const Project& project, const EditHistory& edit_history, Plan& plan)
        : project_(project), edit_history_(edit_history), plan_(plan) {}

    void run() {
        std::vector<std::optional<Ops>> needed(project_.workunits.size());
        for (const Task& task : project_.tasks) {
            if (!task.finished && task.progress) needed[task.workunit] = bound_needed_by(task);
        }
        for (std::size_t i = 0; i < needed.size(); ++i) {
            const Workunit& workunit = project_.workunits[i];
            const double bound = workunit.bound.value.value;
            if (!needed[i]) {
                restore(Field::bound, workunit.name, bound, workunit.bound.span);
            } else if (needed[i]->value != bound) {
                plan_.changes.push_back({{Field::bound, project_.url, workunit.name},
                                         bound,
                                         needed[i]->value,
                                         "keeps a started task alive under the server's flops",
                                         workunit.bound.span});
            }
            if (workunit.own_resources) {
                restore_flops(workunit.name, *workunit.own_resources, false);
            }
        }
        for (const AppVersion& version : project_.versions) {
            restore_flops(key_of(version), version.resources, project_.has_app_info);
        }
        restore(Field::dcf, project_.url, project_.dcf.value, project_.dcf.span);
    }

private:
    // The bound that a started task must have if the original would end it.
    std::optional<Ops> bound_needed_by(const Task& task) {
        const Workunit& workunit = project_.workunits[task.workunit];
        const Flops flops{edit_history_.original_of(flops_id_of(project_, task),
                                                    project_.resources_of(task).flops.value.value)};
        const Ops bound = workunit.bound.value;
        const Ops original{
            edit_history_.original_of({Field::bound, project_.url, workunit.name}, bound.value)};
        const Seconds time = projected_time(*task.progress).value_or(task.progress->elapsed);
        const Seconds limit = effective_limit(original, flops);
        if (!is_too_close(time, limit)) return std::nullopt;

        const Seconds limit_now = effective_limit(bound, project_.resources_of(task).flops.value);
        if (limit_now <= limit) return std::nullopt;
        plan_.findings.push_back(
            {FindingCode::limit_kept, Severity::warning,
             fmt::format("{}: {} keeps its raised limit, as it needs at least {} and the original "
                         "allows {}",
                         project_.name, task.name, duration_text(time), duration_text(limit)),
             "none is needed; the bound goes when the task ends"});
        if (!is_too_close(time, effective_limit(bound, flops))) return bound;
        const MinLimit keep{flops, limit_now};
        return least_bound(bound, {&keep, 1});
    }

    void restore_flops(const std::string& target, const Resources& resources, bool in_app_info) {
        restore(Field::flops, target, resources.flops.value.value, resources.flops.span,
                in_app_info);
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
};

}  // namespace

Plan make_undo_plan(const Host& host, const EditHistory& edit_history) {
    Plan plan;
    for (const Project& project : host.projects) ProjectUndo{project, edit_history, plan}.run();
    return plan;
}

}  // namespace retime::plan
