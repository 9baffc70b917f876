#include "retime/plan/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "project_context.hpp"
#include "retime/model/url.hpp"
#include "retime/plan/eligibility.hpp"
#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

void report_unused_cards(const Host& host, Findings& findings) {
    for (const Card& card : host.cards) {
        if (card.use != CardUse::lesser || repeats_a_used_card(card, host.cards)) continue;
        findings.push_back(
            {.code = FindingCode::card_unused,
             .severity = Severity::info,
             .message = fmt::format(
                 "{} is idle, because BOINC uses only the cards that are like its best one",
                 label_of(card)),
             .remedy = "to use this card too, add <use_all_gpus>1</use_all_gpus> to the <options> "
                       "of cc_config.xml, restart BOINC, then run `sudo boinc-retime fix`",
             .subject = to_string(card.id)});
    }
}

// One finding for each version whose tasks would wait for ever.
void report_tasks_without_gpu(const Host& host, const Project& project, Findings& findings) {
    std::set<std::tuple<std::size_t, std::optional<Vendor>, double>> judged;
    for (const Task& task : project.tasks) {
        const Resources& needs = project.resources_of(task);
        if (task.finished || present_card(project, task) ||
            !judged.insert({task.version, needs.vendor, needs.gpus}).second) {
            continue;
        }
        if (auto finding =
                why_no_usable_gpu(host, project, project.versions[task.version], needs)) {
            finding->evidence.push_back(fmt::format("task {} cannot start", task.name));
            findings.push_back(std::move(*finding));
        }
    }
}

}  // namespace

const Policy& Policy::for_project(const Project& one) const {
    const auto by_url = std::ranges::find(
        projects, project_key(one.url), [](const Policy& own) { return project_key(own.project); });
    if (by_url != projects.end()) return *by_url;
    const auto by_name = std::ranges::find_if(
        projects, [&](const Policy& own) { return is_project_name(own.project, one.name); });
    return by_name == projects.end() ? *this : *by_name;
}

Plan make_plan(const Host& host, const Speeds& speeds, const EditHistory& edit_history,
               const Policy& policy, WallTime now) {
    const Slowdowns slowdowns{host.cards, speeds};
    Plan plan{.findings = slowdowns.findings()};
    report_unused_cards(host, plan.findings);
    std::vector<const Project*> ignored;
    for (const Project& project : host.projects) {
        const Policy& own_policy = policy.for_project(project);
        if (own_policy.ignore) {
            ignored.push_back(&project);
            plan.findings.push_back(
                {.code = FindingCode::project_ignored,
                 .severity = Severity::info,
                 .message = project.name + " is ignored, so its tasks are not protected",
                 .remedy =
                     "nothing to do, if you meant that. boinc-retime config shows where it is set",
                 .subject = project.url});
            continue;
        }
        const FlopsEstimates estimates{host, project, slowdowns, edit_history};
        const ProjectContext context{host, project, estimates, own_policy, now};
        plan_estimates(context, plan);
        Bounds bounds{project, edit_history, plan.changes};
        check_tasks(context, bounds, plan);
        bounds.raise(Keep::todays_limits, plan.changes);
        report_tasks_without_gpu(host, project, plan.findings);
    }
    // A restart for another project's sake must not shorten the limit of a task that is running.
    if (!plan.has_work()) return plan;
    for (const Project* project : ignored) {
        Bounds{*project, edit_history, {}}.raise(Keep::todays_limits, plan.changes);
    }
    return plan;
}

std::vector<RunTimes> typical_times(const Host& host, const Project& project, const Speeds& speeds,
                                    const EditHistory& edit_history) {
    const Slowdowns slowdowns{host.cards, speeds};
    const FlopsEstimates estimates{host, project, slowdowns, edit_history};
    std::vector<RunTimes> all;
    for (const Task& task : project.tasks) {
        const Ops size = project.workunits[task.workunit].estimate;
        if (task.finished || size.value <= 0) continue;
        const Forecast& forecast = estimates.of(task).forecast(size);
        RunTimes times{&task, {}, forecast.samples};
        for (const auto& [card, speed] : forecast.cards) {
            if (!speed.is_spare) times.on_card[card] = size / speed.typical;
        }
        if (!times.on_card.empty()) all.push_back(std::move(times));
    }
    return all;
}

void keep_started_tasks_alive(const Host& host, const EditHistory& edit_history,
                              std::vector<Change>& changes) {
    for (const Project& project : host.projects) {
        Bounds bounds{project, edit_history, changes};
        for (const Task& task : project.tasks) {
            if (task.finished || !task.progress) continue;
            if (!project.versions[task.version].has_time_limit) continue;
            const Seconds limit = bounds.planned_limit(task);
            const Seconds needed = projected_time(*task.progress).value_or(task.progress->elapsed);
            if (needed > limit && task.progress->elapsed >= limit * credible_share_of_limit) {
                bounds.require({&task, needed * rescue_factor,
                                "the task has started, and would time out after the restart"});
            }
        }
        bounds.raise(Keep::planned_limits, changes);
    }
}

}  // namespace retime::plan
