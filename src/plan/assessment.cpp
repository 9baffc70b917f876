#include "assessment.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "retime/plan/progress.hpp"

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

Assessment::Assessment(const Scope& scope, const Task& task, Claim& claim)
    : scope_(scope),
      task_(task),
      claim_(claim),
      workunit_(scope.project.workunits[task.workunit]),
      rate_(scope.rates.of(task)),
      limit_(std::min(limit_under(rate_.current.value), limit_under(rate_.server))),
      has_expectations_(!rate_.cards.empty() && workunit_.estimate.value > 0) {}

std::optional<Risk> Assessment::judge(const Prospect& prospect) {
    // Promise 1: the limit in force gets no shorter, nor does the one under the server's figure.
    claim_.demands.push_back({rate_.planned, limit_under(rate_.current.value)});
    claim_.demands.push_back({rate_.server, limit_under(rate_.server)});
    if (task_.progress && task_.progress->limit_in_force > limit_under(rate_.current.value) &&
        !has_stalled(*task_.progress)) {
        claim_.demands.push_back({rate_.planned, *task_.progress->limit_in_force});
        claim_.reason = "keeps the limit that it started with";
    }
    auto by_speed = judge_by_speed(prospect);
    auto by_progress = judge_by_progress();
    return by_progress ? std::move(by_progress) : std::move(by_speed);
}

std::optional<Risk> Assessment::judge_by_speed(const Prospect& prospect) {
    if (!has_expectations_) return std::nullopt;
    const CardId card = rate_.slowest_card();
    const Seconds expected = expected_on(card);
    if (demand(expected * scope_.policy.headroom)) {
        claim_.reason = fmt::format("{:g} times the {} expected on {}", scope_.policy.headroom,
                                    duration_text(expected), to_string(card));
    }
    if (limit_ * rounding_slack >= expected * scope_.policy.min_headroom) return std::nullopt;

    Risk risk{{scope_.project.url, task_.name},
              limit_,
              expected,
              card,
              rate_.cards.at(card).samples > 0 ? Basis::observed : Basis::speed};
    if (task_.suspended || is_safe_where_it_runs()) return risk;
    const Seconds elapsed = task_.progress ? task_.progress->elapsed : Seconds{};
    if (prospect.checkpoints) {
        risk.fix_within = prospect.earliest_start +
                          std::max(limit_ - elapsed, Seconds{}) * usable_share_of_time_left;
        // Its progress should settle the matter long before this.
        if (task_.progress) risk.watch_for = std::max(limit_ / 2 - elapsed, Seconds{});
    } else {
        risk.fix_within = risk.watch_for = prospect.earliest_start;
    }
    return risk;
}

// Applies to CPU tasks too: a restart recomputes every limit, and can end a task that has been
// living on an older, longer one.
std::optional<Risk> Assessment::judge_by_progress() {
    if (!task_.progress) return std::nullopt;
    if (!projected_time(*task_.progress) || is_overdue()) return judge_silence();
    const auto projected = credible_projection();
    if (!projected || !is_too_close(*projected, limit_today())) return std::nullopt;
    if (demand(*projected * std::max(scope_.policy.headroom, rescue_factor))) {
        claim_.reason =
            fmt::format("its progress shows that it needs {}", duration_text(*projected));
    }
    return running_out(*projected);
}

std::optional<Risk> Assessment::judge_silence() {
    const Seconds elapsed = task_.progress->elapsed;
    if (elapsed <= limit_today() * worrying_share_of_limit) return std::nullopt;
    const Seconds expected =
        has_expectations_ ? expected_on(rate_.slowest_card()) : workunit_.estimate / rate_.server;
    const bool has_hope = !is_overdue() && !has_stalled(*task_.progress) &&
                          elapsed < expected * scope_.policy.headroom * most_blind_headrooms;
    // Even without hope, our restart must not be what ends it.
    if (!has_hope && elapsed <= limit_) return std::nullopt;
    if (demand(elapsed * rescue_factor)) {
        claim_.reason = fmt::format("it has already run for {}", duration_text(elapsed));
    }
    return has_hope && has_expectations_ && is_too_close(elapsed, limit_today())
               ? std::optional{running_out(elapsed)}
               : std::nullopt;
}

bool Assessment::is_safe_where_it_runs() const {
    const auto card = present_card(scope_.project, task_);
    if (!card) return false;
    if (const auto projected = credible_projection()) {
        return !is_too_close(*projected, limit_today());
    }
    return rate_.cards.contains(*card) && limit_ >= expected_on(*card) * scope_.policy.min_headroom;
}

std::optional<Seconds> Assessment::credible_projection() const {
    const Progress& progress = *task_.progress;
    const bool is_early = progress.fraction_done < credible_fraction &&
                          progress.elapsed < limit_today() * credible_share_of_limit;
    return is_early ? std::nullopt : projected_time(progress);
}

Risk Assessment::running_out(Seconds needed) const {
    const Seconds left = std::max(limit_today() - task_.progress->elapsed, Seconds{});
    return {{scope_.project.url, task_.name},
            limit_today(),
            needed,
            present_card(scope_.project, task_),
            Basis::progress,
            left * usable_share_of_time_left,
            Seconds{}};
}

Seconds Assessment::work_left() const {
    if (!has_expectations_) return {};
    const double left =
        task_.progress ? 1 - std::clamp(task_.progress->fraction_done, 0.0, 1.0) : 1;
    const double share =
        scope_.project.resources_of(task_).gpus / static_cast<double>(rate_.cards.size());
    return workunit_.estimate / rate_.believed * left * share;
}

void Assessment::add_headroom_to(AppHeadroom& app) const {
    if (!has_expectations_) return;
    for (const auto& [card, expectation] : rate_.cards) {
        const CardHeadroom outlook{limit_ / expected_on(card), expectation.samples};
        CardHeadroom& least = app.cards.try_emplace(card, outlook).first->second;
        if (outlook.headroom < least.headroom) least = outlook;
    }
}

// For a started task.
Seconds Assessment::limit_today() const {
    return std::min(limit_, task_.progress->limit_in_force.value_or(limit_));
}

Seconds Assessment::limit_under(Flops flops) const {
    return effective_limit(workunit_.bound.value, flops);
}

Seconds Assessment::expected_on(CardId card) const {
    return workunit_.estimate / rate_.cards.at(card).worst;
}

bool Assessment::is_overdue() const {
    return task_.deadline != WallTime{} && task_.deadline < scope_.now;
}

// Returns whether this is more than the task has, and is now the main reason to raise its bound.
bool Assessment::demand(Seconds limit) {
    if (limit <= limit_ * rounding_slack) return false;
    const bool greatest = std::ranges::all_of(
        claim_.demands, [&](const MinLimit& earlier) { return earlier.limit < limit; });
    claim_.demands.push_back({rate_.planned, limit});
    claim_.demands.push_back({rate_.server, limit});
    return greatest || claim_.reason.empty();
}

}  // namespace retime::plan
