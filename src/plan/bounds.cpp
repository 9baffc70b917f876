#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "retime/model/text.hpp"
#include "retime/plan/limits.hpp"
#include "retime/plan/progress.hpp"
#include "scope.hpp"

namespace retime::plan {
namespace {

// Keeps a bound of exactly ten times the estimate from falling short by a rounding error.
constexpr double rounding_slack = 1 + 1e-9;

// For a task that reports no progress and is nearly out of time.
constexpr double blind_extension = 2.5;

// Many apps start slowly, so progress counts only once this share of the limit is spent.
constexpr double patience = 0.1;

// What a workunit's tasks ask of its bound.
struct Claim {
    std::vector<Demand> demands;
    std::string reason;
};

// One unfinished task, with the limit that it can count on today.
class Assessment {
public:
    Assessment(const Scope& scope, const Task& task)
        : scope_(scope),
          task_(task),
          workunit_(scope.project.workunits[task.workunit]),
          rate_(scope.rates.of(task)),
          limit_(std::min(limit_under(rate_.current.value), limit_under(rate_.server))) {}

    // Promise 1: the limit in force gets no shorter, and nor does the one under the server's
    // figure.
    void keep_limits(Claim& claim) const {
        claim.demands.push_back({rate_.planned, limit_under(rate_.current.value)});
        claim.demands.push_back({rate_.server, limit_under(rate_.server)});
    }

    std::optional<Risk> judge_by_cards(Claim& claim, AppOutlook& app) const {
        if (rate_.cards.empty() || workunit_.estimate.value <= 0) return std::nullopt;
        for (const CardId card : rate_.cards) {
            const double headroom = limit_ / expected_on(card);
            double& least = app.headroom.try_emplace(card, headroom).first->second;
            least = std::min(least, headroom);
        }
        const CardId card = slowest_card();
        const Seconds expected = expected_on(card);
        if (demand(claim, expected * scope_.policy.headroom)) {
            claim.reason = fmt::format("{:g} times the {} expected on {}", scope_.policy.headroom,
                                       duration_text(expected), to_string(card));
        }
        if (limit_ * rounding_slack >= expected * scope_.policy.min_headroom) return std::nullopt;
        return Risk{id(), limit_, expected, card};
    }

    // Applies to CPU tasks too: a restart recomputes every limit, and can end a task that has been
    // living on an older, longer one.
    std::optional<Risk> judge_by_progress(Claim& claim) const {
        if (!task_.progress) return std::nullopt;
        const bool overdue = task_.deadline != WallTime{} && task_.deadline < scope_.now;
        const Progress& progress = *task_.progress;
        const auto projected = overdue ? std::nullopt : projected_time(progress);
        if (!projected) {
            // No reason to restart, but a restart must not be what ends it.
            if (is_too_close(progress.elapsed, limit_) &&
                demand(claim, progress.elapsed * blind_extension)) {
                claim.reason =
                    fmt::format("it has already run for {}", duration_text(progress.elapsed));
            }
            return std::nullopt;
        }
        if (progress.elapsed < limit_ * patience || !is_too_close(*projected, limit_))
            return std::nullopt;
        if (demand(claim, *projected * std::max(scope_.policy.headroom, blind_extension))) {
            claim.reason =
                fmt::format("its progress shows that it needs {}", duration_text(*projected));
        }
        std::optional<CardId> card;
        if (const auto vendor = scope_.project.resources_of(task_).vendor;
            vendor && progress.card) {
            card = CardId{*vendor, *progress.card};
        }
        return Risk{id(), limit_, *projected, card, true};
    }

private:
    TaskId id() const { return {scope_.project.url, task_.name}; }

    Seconds limit_under(Flops flops) const { return effective_limit(workunit_.bound.value, flops); }

    Seconds expected_on(CardId card) const {
        return workunit_.estimate / scope_.paces.worst(card, rate_.server);
    }

    CardId slowest_card() const {
        return std::ranges::max(rate_.cards, {}, [&](CardId card) { return expected_on(card); });
    }

    // Returns whether this is more than the task has, and more than anything asked so far.
    bool demand(Claim& claim, Seconds limit) const {
        if (limit <= limit_ * rounding_slack) return false;
        const bool greatest = std::ranges::all_of(
            claim.demands, [&](const Demand& earlier) { return earlier.limit < limit; });
        claim.demands.push_back({rate_.planned, limit});
        claim.demands.push_back({rate_.server, limit});
        return greatest || claim.reason.empty();
    }

    const Scope& scope_;
    const Task& task_;
    const Workunit& workunit_;
    const Rate& rate_;
    Seconds limit_;
};

Finding limit_too_short(const AppOutlook& app, const Risk& worst) {
    return {"limit-too-short", Severity::error,
            fmt::format("{}: {} of {} {} at risk; {} is allowed {} and {} {}{}", app.project_name,
                        count_of(app.tasks_at_risk, "task"), app.version,
                        app.tasks_at_risk == 1 ? "is" : "are", worst.task.name,
                        duration_text(worst.limit), worst.from_progress ? "will need" : "may need",
                        duration_text(worst.expected),
                        worst.card ? " on " + to_string(*worst.card) : ""),
            "boinc-retime fix raises the limits"};
}

}  // namespace

void plan_bounds(const Scope& scope, Plan& plan) {
    const Project& project = scope.project;
    std::vector<Claim> claims(project.workunits.size());
    std::vector<AppOutlook> apps(project.versions.size());
    std::vector<std::optional<Risk>> worst_risks(project.versions.size());

    for (const Task& task : project.tasks) {
        if (task.finished) continue;
        const Assessment assessment{scope, task};
        Claim& claim = claims[task.workunit];
        AppOutlook& app = apps[task.version];
        ++app.tasks;
        assessment.keep_limits(claim);
        auto risk = assessment.judge_by_cards(claim, app);
        if (auto seen = assessment.judge_by_progress(claim)) risk = std::move(seen);
        if (!risk) continue;
        ++app.tasks_at_risk;
        auto& worst = worst_risks[task.version];
        if (!worst || risk->limit / risk->expected < worst->limit / worst->expected) worst = risk;
        plan.risks.push_back(std::move(*risk));
    }

    for (std::size_t i = 0; i < claims.size(); ++i) {
        const Workunit& workunit = project.workunits[i];
        const Ops bound = least_bound(workunit.bound.value, claims[i].demands);
        if (bound == workunit.bound.value) continue;
        if (claims[i].reason.empty()) claims[i].reason = "keeps its limit under the new flops";
        plan.changes.push_back({{Field::bound, project.url, workunit.name},
                                workunit.bound.value.value,
                                bound.value,
                                std::move(claims[i].reason),
                                workunit.bound.span});
    }

    for (std::size_t i = 0; i < apps.size(); ++i) {
        AppOutlook& app = apps[i];
        if (app.headroom.empty() && app.tasks_at_risk == 0) continue;
        app.project = project.url;
        app.project_name = project.name;
        app.version = label_of(project.versions[i]);
        if (worst_risks[i]) plan.findings.push_back(limit_too_short(app, *worst_risks[i]));
        plan.apps.push_back(std::move(app));
    }
}

}  // namespace retime::plan
