#include "retime/plan/decide.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "hold.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

// With this little time left, a task that may not finish is taken not to.
constexpr Seconds last_minute{60};
constexpr double last_share_of_limit = 0.02;

// An app that has reported nothing for this long is not about to.
constexpr Seconds time_to_report{60};

// Too few for a restart, but enough for `next_pass` to fall within them.
constexpr Seconds last_seconds{5};

// A pause saves a GPU task from its limit while the cards are measured, but not a CPU task.
constexpr Seconds time_to_measure = std::chrono::minutes{5};

// Whether its progress cannot be counted on to warn us in time.
bool gives_no_warning(const Progress& progress, Seconds limit) {
    const bool is_still = progress.elapsed - progress.fraction_done_at > time_to_report;
    if (const auto total = projected_time(progress)) return is_still && *total <= progress.elapsed;
    return progress.elapsed >
           (progress.fraction_done == 0 ? time_to_report : limit * credible_share_of_limit);
}

// Until a task has finished, an app that has not checkpointed may only be slow to.
bool has_shown_its_habits(const Project& project, const Task& task) {
    const std::string version = key_of(project.versions[task.version]);
    return std::ranges::any_of(project.runs, [&](const TaskRun& run) {
        return run.outcome == TaskOutcome::succeeded && run.version == version;
    });
}

std::string loss_text(std::string_view disruption, std::span<const UnsavedWork> tasks) {
    const auto count = std::ranges::count_if(tasks, &UnsavedWork::is_too_much);
    const UnsavedWork& worst = *std::ranges::find_if(tasks, &UnsavedWork::is_too_much);
    return fmt::format(
        "{} not saved {} work yet: a {} now would discard {} of work by {}, which {}",
        count > 1 ? fmt::format("{} tasks have", count) : "1 task has", count > 1 ? "their" : "its",
        disruption, duration_text(worst.unsaved), worst.task.name,
        worst.has_checkpointed ? "has not checkpointed lately" : "has never checkpointed");
}

std::string loss_remedy(std::span<const UnsavedWork> tasks) {
    return fmt::format(
        "nothing was changed, and BOINC is still running. Run this again later, or let it wait "
        "longer, as in --wait 2h. To accept the loss, give a --max-loss above {:.0f}",
        (std::ranges::find_if(tasks, &UnsavedWork::is_too_much)->unsaved + time_to_pause).count());
}

std::string risk_text(const Plan& plan) {
    if (plan.risks.empty()) return "No task is at risk meanwhile";
    const Risk& worst = *std::ranges::min_element(plan.risks, {}, &Risk::headroom);
    return fmt::format(
        "Meanwhile {} at risk: {} could be aborted after {}",
        plan.risks.size() == 1 ? "1 task is" : count_of(plan.risks.size(), "task") + " are",
        worst.task.name, duration_text(worst.limit));
}

class Decider {
public:
    Decider(const Plan& plan, const Host& host, const ClientFacts& client,
            const RestartPolicy& policy, WallTime now)
        : plan_(plan),
          host_(host),
          client_(client),
          policy_(policy),
          now_(now),
          tasks_(unsaved_work(host, client, policy.limits)),
          threat_(threat_to_waiting_tasks(host, plan, tasks_)) {
        for (UnsavedWork& work : tasks_) {
            foresee_abort(work);
            decision_.discarded += work.unsaved;
        }
        if (!first_abort_) return;
        decision_.at_stake += threat_.unavoidable;
        worth_ += threat_.unavoidable;
    }

    Decision decide() && {
        if (!is_due()) return {};
        const bool is_cheap = std::ranges::none_of(tasks_, &UnsavedWork::is_too_much);
        // A watcher has time to look for a better moment, even where this one would do.
        const bool is_choosy = policy_.trigger == Trigger::watch && first_abort_;
        const auto rescue = is_cheap && !is_choosy ? std::nullopt : rescue_moment(is_cheap);
        const bool is_time =
            rescue ? rescue->in == Seconds{} : is_cheap && (!is_choosy || threat_.shortest_limit);
        // A stop would cut the request off, and the tasks in the reply would never arrive.
        const bool is_held_up =
            client_.is_calling_server && first_abort_.value_or(Seconds::max()) > time_to_stop;
        if (is_time && !is_held_up) {
            decision_.action = Action::restart;
            decision_.is_rescue = !is_cheap;
            return std::move(decision_);
        }

        decision_.is_withheld = first_abort_ && !rescue && !is_time;
        // Once the task was aborted there might be nothing left to do, which would pass for
        // success.
        const bool is_too_late = decision_.is_withheld && *first_abort_ <= last_seconds;
        const bool may_wait =
            policy_.trigger == Trigger::watch || (policy_.patience > Seconds{} && !is_too_late);
        decision_.action = may_wait ? Action::wait : Action::defer;
        decision_.obstacle = is_time ? server_obstacle() : loss_obstacle(rescue);
        if (rescue || is_time) {
            std::vector<const UnsavedWork*> to_pause = rescue ? rescue->to_pause_now : paused();
            decision_.hold = pause_tasks(host_, tasks_, to_pause);
        } else if (policy_.trigger == Trigger::watch && (first_abort_ || is_rescue_far_off())) {
            decision_.hold = keep_off_cards(host_, plan_, tasks_, now_);
        }
        return std::move(decision_);
    }

private:
    void foresee_abort(UnsavedWork& work) {
        const auto risk = std::ranges::find(plan_.risks, work.task, &Risk::task);
        if (risk == plan_.risks.end()) return;
        with_task(host_, work.task, [&](const Project& project, const Task& task) {
            const Progress& progress = *task.progress;
            const Seconds limit = progress.limit_in_force.value_or(risk->limit);
            const Seconds left = std::max(limit - progress.elapsed, Seconds{});
            const auto total = projected_time(progress);
            const bool agrees_with_its_card =
                risk->card == present_card(project, task) &&
                (total ? *total > limit : gives_no_warning(progress, limit));
            const bool is_sure =
                risk->expected > limit && (risk->basis == Basis::progress || agrees_with_its_card);
            // Nobody may look again before its time is up.
            const Seconds margin = std::max(last_minute, limit * last_share_of_limit);
            const bool is_last_chance = left <= margin + policy_.next_run.value_or(Seconds{}) &&
                                        (!total || *total > limit - margin / 2 ||
                                         is_too_close(*total - progress.elapsed, left));
            if (!is_sure && !is_last_chance && !(work.is_paused && total > limit)) return;
            if (!work.is_paused && !progress.is_executing) return;

            work.abort = work.is_paused ? Seconds::max() : left;
            first_abort_ = std::min(*work.abort, first_abort_.value_or(*work.abort));
            if (!work.is_on_gpu()) {
                decision_.first_abort_on_cpu = std::min(*work.abort, decision_.first_abort_on_cpu);
            }
            decision_.at_stake += limit;
            decision_.doomed.insert(work.task);
            // A task that may yet finish is not worth all of its own unsaved work.
            worth_ += is_sure || total > limit ? limit : limit / 2;
            decision_.is_urgent |=
                *work.abort <= (work.is_on_gpu() ? last_minute : time_to_measure);
            // All that it has done is lost either way, so a watcher does not spare it.
            if (policy_.trigger == Trigger::watch && is_sure && !work.has_checkpointed) {
                work.max_loss = Seconds::max();
            }
        });
    }

    bool is_due() const {
        switch (policy_.trigger) {
            case Trigger::any_change: return true;
            case Trigger::any_risk: return justifies_restart(plan_, client_.last_restart, now_);
            case Trigger::horizon: return is_due_within(plan_, policy_.next_run.value());
            case Trigger::watch:
                return first_abort_ || is_due_now(plan_, host_) || is_rescue_far_off() ||
                       (threat_.shortest_limit && (client_.has_hold || is_last_cheap_moment()));
        }
        return false;
    }

    // Beside a task that does not checkpoint, a restart only gets dearer.
    bool is_last_cheap_moment() const {
        return std::ranges::none_of(tasks_, &UnsavedWork::is_too_much) &&
               std::ranges::any_of(tasks_, [](const UnsavedWork& work) {
                   return !work.has_checkpointed && !work.next_checkpoint && !work.loses_nothing;
               });
    }

    // The cheapest moment that saves the tasks about to be aborted, if it costs less than they do.
    std::optional<Moment> rescue_moment(bool is_cheap_now) const {
        if (!first_abort_) return std::nullopt;
        const auto is_in_reach = [&](Seconds time) {
            const bool is_for_a_later_run =
                !client_.has_idle_cards && policy_.next_run && time >= *policy_.next_run &&
                (policy_.trigger == Trigger::watch || time <= *first_abort_ - time_to_stop);
            return time == Seconds{} || time < policy_.patience || is_for_a_later_run;
        };
        // A small gain is no reason to suspend a task.
        const Seconds pause_left = is_cheap_now ? Seconds{} : longest_pause - client_.paused_for;
        auto moment = cheapest_moment(tasks_, pause_left, is_in_reach);
        if (moment && moment->cost >= worth_) moment.reset();
        return moment;
    }

    // Whether a waiting task that needed a rescue, were it to start now, could not count on one.
    bool is_rescue_far_off() const {
        if (!threat_.shortest_limit) return false;
        const Seconds limit = *threat_.shortest_limit;
        const auto moment = cheapest_moment(tasks_, longest_pause, [&](Seconds time) {
            return time == Seconds{} || time < limit - time_to_stop;
        });
        // It may be a while before it starts, and before its progress tells.
        return !moment || moment->cost * 2 >= limit;
    }

    std::vector<const UnsavedWork*> paused() const {
        std::vector<const UnsavedWork*> tasks;
        for (const UnsavedWork& work : tasks_) {
            if (work.is_paused) tasks.push_back(&work);
        }
        return tasks;
    }

    Error server_obstacle() const {
        return {Failure::deferred,
                "BOINC is waiting for a project's reply, and a restart now would lose the "
                "tasks in it. " +
                    risk_text(plan_),
                "nothing was changed, and BOINC is still running. Run this again in a few minutes"};
    }

    Error loss_obstacle(const std::optional<Moment>& rescue) const {
        const bool is_cheap = std::ranges::none_of(tasks_, &UnsavedWork::is_too_much);
        std::string message = fmt::format(
            "{}. {}",
            is_cheap ? "some tasks have not saved their work yet" : loss_text("restart", tasks_),
            risk_text(plan_));
        if (first_abort_) {
            const bool is_capped = std::ranges::any_of(tasks_, [](const UnsavedWork& work) {
                return work.is_capped && work.is_too_much();
            });
            message += fmt::format(
                ". A restart now would discard {} of work in all; with no restart, aborts would "
                "lose {}. {}",
                duration_text(decision_.discarded), duration_text(decision_.at_stake),
                rescue      ? "A restart should cost less in " + duration_text(rescue->in)
                : is_capped ? "Your max-loss forbids the restart"
                            : "The restart would cost more than it saves");
        }
        return {Failure::deferred, message, is_cheap ? "" : loss_remedy(tasks_)};
    }

    const Plan& plan_;
    const Host& host_;
    const ClientFacts& client_;
    const RestartPolicy& policy_;
    WallTime now_;
    std::vector<UnsavedWork> tasks_;
    Threat threat_;
    std::optional<Seconds> first_abort_;
    Seconds worth_{};  // the most that a rescue may cost
    Decision decision_;
};

}  // namespace

Decision decide(const Plan& plan, const Host& host, const ClientFacts& client,
                const RestartPolicy& policy, WallTime now) {
    if (!client.is_running) return {plan.has_edits() ? Action::edit : Action::nothing};
    if (!plan.has_work()) return {};
    return Decider{plan, host, client, policy, now}.decide();
}

std::optional<Error> obstacle_to_pause(const Host& host, const Policy& limits) {
    std::vector<UnsavedWork> tasks = unsaved_work(host, {}, limits);
    std::erase_if(tasks, [](const UnsavedWork& work) { return !work.is_on_gpu(); });
    if (std::ranges::none_of(tasks, &UnsavedWork::is_too_much)) return std::nullopt;
    return Error{Failure::deferred, loss_text("pause", tasks), loss_remedy(tasks)};
}

bool justifies_restart(const Plan& plan, std::optional<WallTime> last_restart, WallTime now) {
    if (!plan.has_work()) return false;
    // The server overwrites our flops, so wrong estimates come back.
    const bool has_rested = !last_restart || abs(now - *last_restart) >= std::chrono::hours{24};
    return !plan.risks.empty() || (plan.estimates_off && has_rested);
}

bool is_due_within(const Plan& plan, Seconds horizon) {
    const auto due = next_fix_within(plan);
    return due && *due <= horizon;
}

bool is_due_now(const Plan& plan, const Host& host) {
    return std::ranges::any_of(plan.risks, [&](const Risk& risk) {
        if (!risk.watch_for || *risk.watch_for > watch_interval) return false;
        // A restart on suspicion would discard work on hosts that lose none.
        bool is_due = risk.basis == Basis::progress && risk.expected > risk.limit;
        with_task(host, risk.task, [&](const Project& project, const Task& task) {
            is_due |= task.progress ? gives_no_warning(*task.progress, risk.limit)
                                    : has_shown_its_habits(project, task);
        });
        return is_due;
    });
}

std::optional<Seconds> next_fix_within(const Plan& plan) {
    std::optional<Seconds> soonest;
    for (const Risk& risk : plan.risks) {
        if (risk.fix_within && (!soonest || risk.fix_within < soonest)) soonest = risk.fix_within;
    }
    return soonest;
}

Seconds next_pass(const Plan& plan, const Host& host) {
    constexpr Seconds soonest{2};
    Seconds wait = watch_interval;
    for (const Project& project : host.projects) {
        for (const Task& task : project.tasks) {
            if (task.finished || !task.progress || !task.progress->is_executing) continue;
            const Seconds limit = effective_limit(project.workunits[task.workunit].bound.value,
                                                  project.resources_of(task).flops.value);
            const Seconds left =
                task.progress->limit_in_force.value_or(limit) - task.progress->elapsed;
            // Often as its time runs out; if its card may be too slow, also until its pace is
            // clear.
            if (left > Seconds{0}) wait = std::min(wait, left / 8);
            if (task.progress->elapsed >= wait) continue;
            const auto risk =
                std::ranges::find(plan.risks, TaskId{project.url, task.name}, &Risk::task);
            if (risk != plan.risks.end() && risk->fix_within) wait = task.progress->elapsed;
        }
    }
    return std::max(wait, soonest);
}

}  // namespace retime::plan
