#include "totals.hpp"

#include <algorithm>
#include <cmath>

namespace retime::report {
namespace {

void add_tasks(std::span<const Report> reports, Totals& totals) {
    std::size_t at_risk = 0;
    double least = HUGE_VAL;
    for (const Report& report : reports) {
        if (!has_judged_tasks(report)) return;
        at_risk += report.plan.risks.size();
        for (const AppHeadroom& app : report.plan.apps) {
            for (const auto& entry : app.cards) least = std::min(least, entry.second.headroom);
        }
        // A task's progress can show less than its card's speed suggests.
        for (const Risk& risk : report.plan.risks) least = std::min(least, risk.headroom());
    }
    totals.tasks_at_risk = at_risk;
    if (std::isfinite(least)) totals.least_headroom = least;
}

void add_restart_stats(std::span<const Report> reports, Totals& totals) {
    std::size_t restarts = 0;
    std::size_t saved = 0;
    std::optional<WallTime> oldest = WallTime::max();
    for (const Report& report : reports) {
        if (!report.restart_stats) return;
        restarts += report.restart_stats->restarts;
        saved += report.restart_stats->tasks_saved;
        oldest = std::min(oldest, report.restart_stats->last_success);  // never is before any time
    }
    totals.restarts = restarts;
    totals.tasks_saved = saved;
    totals.last_success = oldest;
}

void add_protection(std::span<const Report> reports, Totals& totals) {
    bool is_protected = true;
    for (const Report& report : reports) {
        if (!report.protection || !report.protection->is_known) return;
        is_protected = is_protected && report.protection->is_protected();
    }
    totals.is_protected = is_protected;
}

}  // namespace

Totals totals_of(std::span<const Report> reports) {
    Totals totals;
    add_tasks(reports, totals);
    add_restart_stats(reports, totals);
    add_protection(reports, totals);
    return totals;
}

bool has_judged_tasks(const Report& report) {
    return report.command == "status" && !report.data_dir.empty() && !report.error;
}

}  // namespace retime::report
