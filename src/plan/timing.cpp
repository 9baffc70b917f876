#include "retime/plan/timing.hpp"

#include <algorithm>

#include "retime/plan/limits.hpp"

namespace retime::plan {

bool justifies_restart(const Plan& plan, std::optional<WallTime> last_restart, WallTime now) {
    if (!plan.has_work()) return false;
    const bool rested = !last_restart || abs(now - *last_restart) >= std::chrono::hours{24};
    return !plan.risks.empty() || (plan.estimates_off && rested);
}

std::optional<Seconds> next_fix_within(const Plan& plan) {
    std::optional<Seconds> soonest;
    for (const Risk& risk : plan.risks) {
        if (risk.fix_within && (!soonest || risk.fix_within < soonest)) soonest = risk.fix_within;
    }
    return soonest;
}

bool is_due_within(const Plan& plan, Seconds horizon) {
    const auto due = next_fix_within(plan);
    return due && *due <= horizon;
}

bool is_due_now(const Plan& plan) {
    return std::ranges::any_of(plan.risks, [](const Risk& risk) {
        return risk.watch_for && *risk.watch_for <= watch_interval;
    });
}

Seconds next_pass(const Host& host) {
    constexpr Seconds soonest{2};
    Seconds wait = watch_interval;
    for (const Project& project : host.projects) {
        for (const Task& task : project.tasks) {
            if (task.finished || !task.progress || !task.progress->is_executing) continue;
            const Seconds limit = effective_limit(project.workunits[task.workunit].bound.value,
                                                  project.resources_of(task).flops.value);
            const Seconds left =
                task.progress->limit_in_force.value_or(limit) - task.progress->elapsed;
            // Often while its pace is still becoming clear, and again as its time runs out.
            wait = std::min({wait, task.progress->elapsed, left > Seconds{0} ? left / 8 : wait});
        }
    }
    return std::max(wait, soonest);
}

}  // namespace retime::plan
