#include "task_check.hpp"

#include <fmt/core.h>

#include <algorithm>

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

// The run that saves a task may have to wait for checkpoints.
constexpr double usable_share_of_time_left = 2.0 / 3;

}  // namespace

TaskCheck::TaskCheck(const ProjectContext& context, const Task& task, Bounds& bounds)
    : context_(context),
      task_(task),
      bounds_(bounds),
      workunit_(context.project.workunits[task.workunit]),
      flops_(context.estimates.of(task)),
      limit_(std::min(limit_under(flops_.current.value), limit_under(flops_.server))),
      has_expectations_(!flops_.cards.empty() && workunit_.estimate.value > 0) {}

std::optional<Risk> TaskCheck::judge(const StartForecast& forecast) {
    auto by_speed = judge_by_speed(forecast);
    auto by_progress = judge_by_progress();
    return by_progress ? std::move(by_progress) : std::move(by_speed);
}

std::optional<Risk> TaskCheck::judge_by_speed(const StartForecast& forecast) {
    if (!has_expectations_) return std::nullopt;
    const CardId card = flops_.slowest_card();
    const Seconds expected = expected_on(card);
    if (const Seconds wanted = expected * context_.policy.headroom; is_more_than_it_has(wanted)) {
        bounds_.require({&task_, wanted,
                         fmt::format("{:g} times the {} expected on {}", context_.policy.headroom,
                                     duration_text(expected), to_string(card))});
    }
    if (limit_ * rounding_slack >= expected * context_.policy.min_headroom) return std::nullopt;

    Risk risk{{context_.project.url, task_.name},
              limit_,
              expected,
              card,
              flops_.cards.at(card).samples > 0 ? Basis::observed : Basis::speed};
    if (task_.suspended || is_safe_where_it_runs()) return risk;
    const Seconds elapsed = task_.progress ? task_.progress->elapsed : Seconds{};
    if (forecast.checkpoints) {
        risk.fix_within = forecast.earliest_start +
                          std::max(limit_ - elapsed, Seconds{}) * usable_share_of_time_left;
        // Its progress should settle the matter long before this.
        if (task_.progress) risk.watch_for = std::max(limit_ / 2 - elapsed, Seconds{});
    } else {
        risk.fix_within = risk.watch_for = forecast.earliest_start;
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
             fmt::format("its progress shows that it needs {}", duration_text(*projected))});
    }
    return running_out(*projected);
}

std::optional<Risk> TaskCheck::judge_no_progress() {
    const Seconds elapsed = task_.progress->elapsed;
    if (elapsed <= limit_today() * worrying_share_of_limit) return std::nullopt;
    const Seconds expected =
        has_expectations_ ? expected_on(flops_.slowest_card()) : workunit_.estimate / flops_.server;
    const bool has_hope = !is_overdue() && !has_stalled(*task_.progress) &&
                          elapsed < expected * context_.policy.headroom * most_blind_headrooms;
    // Even without hope, our restart must not be what ends it.
    if (!has_hope && elapsed <= limit_) return std::nullopt;
    if (const Seconds wanted = elapsed * rescue_factor; is_more_than_it_has(wanted)) {
        bounds_.require(
            {&task_, wanted, fmt::format("it has already run for {}", duration_text(elapsed))});
    }
    return has_hope && has_expectations_ && is_too_close(elapsed, limit_today())
               ? std::optional{running_out(elapsed)}
               : std::nullopt;
}

bool TaskCheck::is_safe_where_it_runs() const {
    const auto card = present_card(context_.project, task_);
    if (!card) return false;
    if (const auto projected = credible_projection()) {
        return !is_too_close(*projected, limit_today());
    }
    return flops_.cards.contains(*card) &&
           limit_ >= expected_on(*card) * context_.policy.min_headroom;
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
    const double left =
        task_.progress ? 1 - std::clamp(task_.progress->fraction_done, 0.0, 1.0) : 1;
    const double share =
        context_.project.resources_of(task_).gpus / static_cast<double>(flops_.cards.size());
    return workunit_.estimate / flops_.from_runs * left * share;
}

void TaskCheck::add_headroom_to(AppHeadroom& app) const {
    if (!has_expectations_) return;
    for (const auto& [card, expectation] : flops_.cards) {
        const CardHeadroom headroom{limit_ / expected_on(card), expectation.samples};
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
    return workunit_.estimate / flops_.cards.at(card).worst;
}

bool TaskCheck::is_overdue() const {
    return task_.deadline != WallTime{} && task_.deadline < context_.now;
}

bool TaskCheck::is_more_than_it_has(Seconds limit) const {
    return limit > limit_ * rounding_slack;
}

}  // namespace retime::plan
