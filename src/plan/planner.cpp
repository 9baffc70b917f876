#include "retime/plan/planner.hpp"

#include <fmt/core.h>

#include <set>

#include "retime/plan/eligibility.hpp"
#include "scope.hpp"

namespace retime::plan {
namespace {

void report_stranded_apps(const Host& host, const Scope& scope, Findings& findings) {
    std::set<std::size_t> reported;
    for (const Task& task : scope.project.tasks) {
        const Resources& needs = scope.project.resources_of(task);
        if (task.finished || !needs.vendor || !scope.rates.of(task).cards.empty()) continue;
        if (!reported.insert(task.version).second) continue;

        const AppVersion& version = scope.project.versions[task.version];
        const std::size_t cards = eligible_cards(host.cards, scope.project, version, needs).size();
        const auto app = fmt::format("{}: {}", scope.project.name, label_of(version));
        findings.push_back(
            {cards == 0 ? "app-has-no-card" : "needs-more-cards", Severity::warning,
             cards == 0
                 ? fmt::format("{} has tasks but no {} card to run them", app,
                               to_string(*needs.vendor))
                 : fmt::format("{} needs {:g} cards and can use only {}", app, needs.gpus, cards),
             "check the driver, and use_all_gpus, exclude_gpu and ignore_*_dev in cc_config.xml"});
    }
}

}  // namespace

Plan make_plan(const Host& host, const Speeds& speeds, const Ledger& ledger, const Policy& policy,
               WallTime now) {
    const Paces paces{host.cards, speeds};
    Plan plan{.findings = paces.findings()};
    for (const Project& project : host.projects) {
        const Rates rates{host, project, paces, ledger};
        const Scope scope{project, rates, policy.for_project(project.url), now};
        if (scope.policy.ignore) {
            plan_nothing(scope, plan);
            continue;
        }
        plan_bounds(scope, plan);
        plan_estimates(scope, plan);
        report_stranded_apps(host, scope, plan.findings);
    }
    if (!plan.has_work()) return plan;
    for (const Project& project : host.projects) {
        if (policy.for_project(project.url).ignore) keep_limits_in_force(project, plan);
    }
    return plan;
}

}  // namespace retime::plan
