#include "retime/plan/move.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include "project_context.hpp"
#include "retime/model/text.hpp"

namespace retime::plan {
namespace {

std::optional<std::string_view> why_fixed(const Project& project, const Task& task) {
    if (task.progress) return "has started";
    if (!task.is_downloaded) return "is still downloading";
    if (project.workunits[task.workunit].own_resources) {
        return "was sent by the project for one kind of hardware only";
    }
    return std::nullopt;
}

// Those due last come first, as they can best afford a slower version.
std::vector<const Task*> choose_tasks(const Project& project, const MoveRequest& request,
                                      Findings& findings) {
    std::vector<const Task*> chosen;
    std::vector<std::string> left;
    for (auto task = project.tasks.rbegin(); task != project.tasks.rend(); ++task) {
        const AppVersion& version = project.versions[task->version];
        if (task->finished || version.app != request.app || class_of(version) != request.from ||
            ::fnmatch(request.pattern.c_str(), task->name.c_str(), 0) != 0) {
            continue;
        }
        if (const auto why = why_fixed(project, *task)) {
            left.push_back(fmt::format("{} {}", task->name, *why));
        } else {
            chosen.push_back(&*task);
        }
    }
    std::ranges::stable_sort(chosen, std::greater{}, &Task::deadline);
    if (request.count && chosen.size() >= *request.count) {
        chosen.resize(*request.count);
    } else if (!left.empty()) {
        findings.push_back({FindingCode::tasks_not_moved, Severity::info,
                            fmt::format("{} cannot be moved", count_of(left.size(), "task")),
                            "nothing to do: they stay with their present version",
                            first_few(std::move(left))});
    } else if (chosen.empty()) {
        findings.push_back(
            {FindingCode::tasks_not_moved, Severity::info,
             fmt::format("no unfinished {} task of {} matches '{}'", request.from, request.app,
                         request.pattern),
             "check --from and --match. A pattern must fit the whole name, as in --match 'part*'"});
    }
    return chosen;
}

Flops slowest_speed(const FlopsEstimate& flops) {
    if (flops.cards.empty()) return std::min(flops.from_runs, flops.server);
    return flops.cards.at(slowest_card(flops.cards, &ExpectedSpeed::feared)).feared;
}

Finding credit_warning(const Project& project) {
    return {
        FindingCode::move_affects_credit, Severity::warning,
        fmt::format("{} will not know that a moved task ran under another version. That can change "
                    "your credit and later time limits, and some projects reject such results",
                    project.name),
        "move a few tasks first, with --count 2, and check on the project's web site that they are "
        "marked valid"};
}

}  // namespace

Plan make_move_plan(const Host& host, const MoveRequest& request, const MoveTarget& target,
                    const Speeds& speeds, const EditHistory& edit_history, const Policy& policy,
                    WallTime now) {
    const Project& project = target.project;
    const AppVersion& version = project.versions[target.version];
    const FlopsEstimates estimates{host, project, Slowdowns{host.cards, speeds}, edit_history};
    const FlopsEstimate& flops = estimates.of_versions()[target.version];

    Plan plan;
    const std::vector<const Task*> tasks = choose_tasks(project, request, plan.findings);
    if (tasks.empty()) return plan;
    plan.findings.push_back(credit_warning(project));

    Bounds bounds{project, edit_history, {}};
    std::vector<std::string> late;
    for (const Task* task : tasks) {
        plan.moves.push_back({{project.url, task->name},
                              label_of(project.versions[task->version]),
                              version,
                              bounds.planned_limit(*task)});
        const Seconds expected = project.workunits[task->workunit].estimate / slowest_speed(flops);
        bounds.move(*task, target.version);
        bounds.require({task, expected * policy.for_project(project).headroom,
                        "gives the task enough time under " + label_of(version)});
        if (task->deadline != WallTime{} && now + expected > task->deadline) {
            late.push_back(fmt::format("{} may need {}, and is due in {}", task->name,
                                       duration_text(expected),
                                       duration_text(std::max(task->deadline - now, Seconds{}))));
        }
    }
    bounds.raise(Keep::todays_limits, plan.changes);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        plan.moves[i].new_limit = bounds.planned_limit(*tasks[i]);
    }
    for (const Project& other : host.projects) {
        if (&other != &project)
            Bounds{other, edit_history, {}}.raise(Keep::todays_limits, plan.changes);
    }
    if (!late.empty()) {
        plan.findings.push_back(
            {FindingCode::move_misses_deadline, Severity::warning,
             fmt::format("{} may finish after the deadline under {}", count_of(late.size(), "task"),
                         label_of(version)),
             "move fewer tasks, with --count; those that are due last are moved first",
             first_few(std::move(late))});
    }
    return plan;
}

}  // namespace retime::plan
