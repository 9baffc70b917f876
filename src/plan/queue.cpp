#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "task_check.hpp"

namespace retime::plan {
namespace {

// One version's tasks, taken in the order in which the client would start them.
class Queue {
public:
    Queue(const ProjectContext& context, std::size_t version)
        : context_(context),
          version_(context.project.versions[version]),
          app_{context.project.url, context.project.name, label_of(version_)},
          habits_(habits_of(context.project, version)) {
        app_.min_headroom = context.policy.min_headroom;
    }

    void add(const Task& task, Bounds& bounds, Plan& plan) {
        TaskCheck check{context_, task, bounds};
        auto risk = check.judge({task.progress ? Seconds{} : earliest_start(task), habits_});
        check.add_headroom_to(app_);
        if (task.progress && task.progress->is_executing)
            plan.running.push_back(check.as_running());
        ++app_.tasks;
        const FlopsEstimate& flops = context_.estimates.of(task);
        if (!flops.cards.empty() && !app_.flops_basis) app_.flops_basis = flops.basis;
        const Seconds work_left = check.work_left() / flops.places;
        app_.work_left += work_left;
        most_places_ = std::max(most_places_, flops.places);
        if (!task.progress && !task.suspended && !context_.project.suspended) {
            work_ahead_.push_back(work_left +
                                  (work_ahead_.empty() ? Seconds{} : work_ahead_.back()));
        }
        if (!risk) return;
        ++app_.tasks_at_risk;
        plan.needs_restart |= check.gains_by_a_restart(*risk);
        if (!worst_ || risk->headroom() < worst_->headroom()) worst_ = risk;
        plan.risks.push_back(std::move(*risk));
    }

    void report_to(Plan& plan) const {
        if (!app_.cards.empty() || worst_) {
            // Too few tasks leave some places empty.
            plan.apps.emplace_back(app_).work_left *=
                std::max(static_cast<double>(most_places_) / static_cast<double>(app_.tasks), 1.0);
        }
        if (!worst_) return;
        plan.findings.push_back(
            {.code = FindingCode::limit_too_short,
             .severity = Severity::error,
             .message =
                 fmt::format("{}: {} of {} {} at risk of timing out; {} is allowed {} and {} {}{}",
                             app_.project_name, count_of(app_.tasks_at_risk, "task"), app_.version,
                             app_.tasks_at_risk == 1 ? "is" : "are", worst_->task.name,
                             duration_text(worst_->limit),
                             worst_->basis == Basis::progress ? "will need" : "may need",
                             duration_text(worst_->expected),
                             worst_->card ? " on " + to_string(*worst_->card) : ""),
             .remedy = "run `sudo boinc-retime fix`, which raises the time limits",
             .evidence = {fmt::format(
                 "its limit is {:.1f} times its expected run time, judged by {}",
                 worst_->headroom(), description_of(worst_->basis))},
             .subject = subject_of(context_.project, version_)});
    }

private:
    // Every place on the cards could come free now, and the tasks ahead could run twice as fast.
    Seconds earliest_start(const Task& task) const {
        const std::size_t places = context_.estimates.of(task).places;
        return work_ahead_.size() > places ? work_ahead_[work_ahead_.size() - places - 1] / 2
                                           : Seconds{};
    }

    const ProjectContext& context_;
    const AppVersion& version_;
    AppHeadroom app_;
    AppHabits habits_;
    std::size_t most_places_ = 1;
    std::vector<Seconds> work_ahead_;  // running totals over the tasks that wait
    std::optional<Risk> worst_;
};

}  // namespace

void check_tasks(const ProjectContext& context, Bounds& bounds, Plan& plan) {
    const Project& project = context.project;
    std::map<std::size_t, Queue> queues;
    for (const Task& task : project.tasks) {
        if (task.finished) continue;
        queues.try_emplace(task.version, context, task.version)
            .first->second.add(task, bounds, plan);
    }
    for (const auto& entry : queues) entry.second.report_to(plan);
}

}  // namespace retime::plan
