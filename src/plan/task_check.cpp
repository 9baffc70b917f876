#include "task_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "retime/model/text.hpp"
#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

// Keeps a bound of exactly ten times the estimate from falling short by a rounding error.
constexpr double rounding_slack = 1 + 1e-9;

// A task that reports no progress is taken to be hung once it has had this many times its headroom.
constexpr double most_blind_headrooms = 3;

// The limit that such a task started with may be far longer than today's figures show.
constexpr double worrying_share_of_limit = 1.0 / 3;

// How much longer than expected a task may take: by the cards' speeds, and by real runs' slow tail.
constexpr double margin_on_benchmarks = 2;
constexpr double margin_on_runs = 1.25;

// The run that saves a task may have to wait for checkpoints.
constexpr double usable_share_of_time_left = 2.0 / 3;

}  // namespace

TaskCheck::TaskCheck(const ProjectContext& context, const Task& task, Bounds& bounds)
    : context_(context),
      task_(task),
      bounds_(bounds),
      workunit_(context.project.workunits[task.workunit]),
      flops_(context.estimates.of(task)),
      forecast_(flops_.forecast(workunit_.estimate)),
      limit_(std::min(limit_under(flops_.current.value), limit_under(flops_.after_reply()))),
      has_expectations_(!forecast_.cards.empty() && workunit_.estimate.value > 0) {}

std::optional<Risk> TaskCheck::judge(const StartForecast& start) {
    if (!has_time_limit()) return std::nullopt;
    auto by_speed = judge_by_speed(start);
    auto by_progress = judge_by_progress();
    // The client forgets at a start that an app is sporadic, so its bound is planned all the same.
    if (task_.progress && task_.progress->is_sporadic) return std::nullopt;
    return by_progress ? std::move(by_progress) : std::move(by_speed);
}

std::optional<Risk> TaskCheck::judge_by_speed(const StartForecast& start) {
    if (!has_expectations_) return std::nullopt;
    const auto [feared_card, feared] = longest_feared();
    if (const Seconds wanted = feared * context_.policy.headroom; is_more_than_it_has(wanted)) {
        bounds_.require(
            {&task_, wanted,
             fmt::format("{} times the {} that the task may need on {}", context_.policy.headroom,
                         duration_text(feared), to_string(feared_card))});
    }
    const CardId card = slowest_card(forecast_.cards, &ExpectedSpeed::worst);
    const Seconds expected = expected_on(card);
    // Progress that can be believed is judged against the limit in force by itself.
    const Seconds limit = task_.progress && !credible_projection() ? limit_today() : limit_;
    if (limit * rounding_slack >= expected * context_.policy.min_headroom) return std::nullopt;

    Risk risk{{context_.project.url, task_.name},
              limit,
              expected,
              card,
              forecast_.cards.at(card).samples > 0 ? Basis::observed : Basis::speed};
    risk.is_safe_where_it_runs = is_safe_where_it_runs();
    if (task_.suspended || context_.project.suspended || risk.is_safe_where_it_runs) return risk;
    const Seconds elapsed = task_.progress ? task_.progress->elapsed : Seconds{};
    risk.fix_within = start.earliest_start;
    if (start.habits.checkpoints) {
        *risk.fix_within += std::max(limit - elapsed, Seconds{}) * usable_share_of_time_left;
    }
    // Without checkpoints a rescue discards work, so a watcher lets a task start only on good odds.
    if (!start.habits.checkpoints &&
        !(start.habits.reports_progress && is_likely_to_finish_on(card))) {
        risk.watch_for = start.earliest_start;
    } else if (task_.progress) {
        // Its progress should settle the matter long before this.
        risk.watch_for = std::max(limit / 2 - elapsed, Seconds{});
    }
    return risk;
}

// Applies to CPU tasks too: a restart recomputes every limit, and can end a task that has been
// living on an older, longer one.
std::optional<Risk> TaskCheck::judge_by_progress() {
    if (!task_.progress) return std::nullopt;
    if (!projected_time(*task_.progress) || is_overdue()) return judge_no_progress();
    const auto projected = credible_projection();
    if (!projected || !is_too_close(*projected, limit_today())) return std::nullopt;
    if (const Seconds wanted = *projected * std::max(context_.policy.headroom, rescue_factor);
        is_more_than_it_has(wanted)) {
        bounds_.require(
            {&task_, wanted,
             fmt::format("the task's progress shows that it needs {}", duration_text(*projected))});
    }
    return running_out(*projected);
}

std::optional<Risk> TaskCheck::judge_no_progress() {
    const Seconds elapsed = task_.progress->elapsed;
    if (elapsed <= limit_today() * worrying_share_of_limit) return std::nullopt;
    const Seconds expected =
        has_expectations_ ? longest_feared().second : workunit_.estimate / flops_.server;
    const bool has_hope = !is_overdue() && !has_stalled(*task_.progress) &&
                          elapsed < expected * context_.policy.headroom * most_blind_headrooms;
    // Even without hope, our restart must not be what ends it.
    if (!has_hope && elapsed <= limit_) return std::nullopt;
    if (const Seconds wanted = elapsed * rescue_factor; is_more_than_it_has(wanted)) {
        bounds_.require({&task_, wanted,
                         fmt::format("the task has already run for {}", duration_text(elapsed))});
    }
    return has_hope && has_expectations_ && is_too_close(elapsed, limit_today())
               ? std::optional{running_out(elapsed)}
               : std::nullopt;
}

bool TaskCheck::is_likely_to_finish_on(CardId card) const {
    const double trust = weight_of(forecast_.cards.at(card).samples);
    return limit_ >= expected_on(card) * std::lerp(margin_on_benchmarks, margin_on_runs, trust);
}

bool TaskCheck::is_safe_where_it_runs() const {
    const auto card = present_card(context_.project, task_);
    if (!card) return false;
    if (const auto projected = credible_projection()) {
        return !is_too_close(*projected, limit_today());
    }
    return forecast_.cards.contains(*card) &&
           limit_today() >= expected_on(*card) * context_.policy.min_headroom;
}

std::optional<Seconds> TaskCheck::credible_projection() const {
    const Progress& progress = *task_.progress;
    const bool is_early = progress.fraction_done < credible_fraction &&
                          progress.elapsed < limit_today() * credible_share_of_limit;
    return is_early ? std::nullopt : projected_time(progress);
}

Risk TaskCheck::running_out(Seconds needed) const {
    const Seconds left = std::max(limit_today() - task_.progress->elapsed, Seconds{});
    return {{context_.project.url, task_.name},
            limit_today(),
            needed,
            present_card(context_.project, task_),
            Basis::progress,
            left * usable_share_of_time_left,
            Seconds{}};
}

Seconds TaskCheck::work_left() const {
    if (!has_expectations_) return {};
    const Seconds whole = workunit_.estimate / forecast_.mean;
    if (!task_.progress) return whole;
    const auto projected = credible_projection();
    if (!projected) return whole * (1 - std::clamp(task_.progress->fraction_done, 0.0, 1.0));

    const Seconds left = *projected - task_.progress->elapsed;
    const auto card = present_card(context_.project, task_);
    const bool is_on_known_card = card && forecast_.cards.contains(*card);
    return is_on_known_card ? left * (forecast_.cards.at(*card).typical / forecast_.mean) : left;
}

RunningTask TaskCheck::as_running() const {
    const Progress& progress = *task_.progress;
    RunningTask running{{context_.project.url, task_.name},
                        present_card(context_.project, task_),
                        progress.elapsed,
                        credible_projection()};
    if (has_time_limit() && !progress.is_sporadic) {
        running.limit = progress.limit_in_force.value_or(limit_under(flops_.current.value));
    }
    if (!running.expected && workunit_.estimate.value > 0) {
        const bool is_on_known_card = running.card && forecast_.cards.contains(*running.card);
        const Seconds usual =
            workunit_.estimate /
            (is_on_known_card ? forecast_.cards.at(*running.card).typical : flops_.current.value);
        if (usual >= progress.elapsed) running.expected = usual;
    }
    return running;
}

void TaskCheck::add_headroom_to(AppHeadroom& app) const {
    if (!has_expectations_ || !has_time_limit()) return;
    for (const auto& [card, speed] : forecast_.cards) {
        const CardHeadroom headroom{limit_ / expected_on(card), speed.samples};
        CardHeadroom& least = app.cards.try_emplace(card, headroom).first->second;
        if (headroom.headroom < least.headroom) least = headroom;
    }
}

// For a started task.
Seconds TaskCheck::limit_today() const {
    return std::min(limit_, task_.progress->limit_in_force.value_or(limit_));
}

Seconds TaskCheck::limit_under(Flops flops) const {
    return effective_limit(workunit_.bound.value, flops);
}

Seconds TaskCheck::expected_on(CardId card) const {
    return workunit_.estimate / forecast_.cards.at(card).worst;
}

// Real tasks of another size may have been another kind of work, or may not.
std::pair<CardId, Seconds> TaskCheck::longest_feared() const {
    const auto longest_of = [&](const ExpectedSpeeds& speeds) {
        const CardId card = slowest_card(speeds, &ExpectedSpeed::feared);
        return std::pair{card, workunit_.estimate / speeds.at(card).feared};
    };
    return std::ranges::max(longest_of(forecast_.cards), longest_of(flops_.cards), {},
                            &std::pair<CardId, Seconds>::second);
}

bool TaskCheck::has_time_limit() const {
    return context_.project.versions[task_.version].has_time_limit;
}

bool TaskCheck::is_overdue() const {
    return task_.deadline != WallTime{} && task_.deadline < context_.now;
}

bool TaskCheck::is_more_than_it_has(Seconds limit) const {
    return limit > limit_ * rounding_slack;
}

}  // namespace retime::plan
