// Judges one unfinished task: what its limit must be, whether it is at risk, and how soon.
#pragma once

#include "retime/plan/limits.hpp"
#include "scope.hpp"

namespace retime::plan {

// What a workunit's tasks ask of its bound.
struct Claim {
    std::vector<MinLimit> demands;
    std::string reason;
};

struct Prospect {
    Seconds earliest_start{};
    bool checkpoints = false;  // as far as we have seen
};

class Assessment {
public:
    Assessment(const Scope& scope, const Task& task, Claim& claim);

    std::optional<Risk> judge(const Prospect& prospect);

    // How long what is left of it would keep all of its cards busy.
    Seconds work_left() const;

    void add_headroom_to(AppHeadroom& app) const;

private:
    std::optional<Risk> judge_by_speed(const Prospect& prospect);
    std::optional<Risk> judge_by_progress();
    std::optional<Risk> judge_silence();
    bool is_safe_where_it_runs() const;
    std::optional<Seconds> credible_projection() const;
    Risk running_out(Seconds needed) const;
    Seconds limit_today() const;
    Seconds limit_under(Flops flops) const;
    Seconds expected_on(CardId card) const;
    bool is_overdue() const;
    bool demand(Seconds limit);

    const Scope& scope_;
    const Task& task_;
    Claim& claim_;
    const Workunit& workunit_;
    const Rate& rate_;
    Seconds limit_;  // the one that it could count on after a restart
    bool has_expectations_;
};

}  // namespace retime::plan
