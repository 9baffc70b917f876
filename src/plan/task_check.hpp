// Judges one unfinished task: what its limit must be, whether it is at risk, and how soon.
#pragma once

#include "project_context.hpp"
#include "retime/plan/limits.hpp"

namespace retime::plan {

struct StartForecast {
    Seconds earliest_start{};
    AppHabits habits;
};

class TaskCheck {
public:
    TaskCheck(const ProjectContext& context, const Task& task, Bounds& bounds);

    std::optional<Risk> judge(const StartForecast& start);

    // Whether a restart alone would lengthen the limit that puts it at risk.
    bool gains_by_a_restart(const Risk& risk) const { return risk.limit < limit_; }

    // How long the rest of it would take on a card of its cards' mean speed.
    Seconds work_left() const;

    // For a task that is executing.
    RunningTask as_running() const;

    void add_headroom_to(AppHeadroom& app) const;

private:
    std::optional<Risk> judge_by_speed(const StartForecast& start);
    std::optional<Risk> judge_by_progress();
    std::optional<Risk> judge_no_progress();
    bool is_likely_to_finish_on(CardId card) const;
    bool is_safe_where_it_runs() const;
    std::optional<Seconds> credible_projection() const;
    Risk running_out(Seconds needed) const;
    Seconds limit_today() const;
    Seconds limit_under(Flops flops) const;
    Seconds expected_on(CardId card) const;
    std::pair<CardId, Seconds> longest_feared() const;
    bool has_time_limit() const;
    bool is_overdue() const;
    bool is_more_than_it_has(Seconds limit) const;

    const ProjectContext& context_;
    const Task& task_;
    Bounds& bounds_;
    const Workunit& workunit_;
    const FlopsEstimate& flops_;
    const Forecast& forecast_;
    Seconds limit_;  // the one that it could count on after a restart
    bool has_expectations_;
};

}  // namespace retime::plan
