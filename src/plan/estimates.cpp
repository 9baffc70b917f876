#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "retime/model/text.hpp"
#include "retime/plan/dcf.hpp"
#include "scope.hpp"

namespace retime::plan {
namespace {

constexpr double tolerable_estimate_error = 2;

std::string flops_reason(const Rate& rate) {
    std::vector<std::string> cards;
    for (const CardId card : rate.cards) cards.push_back(to_string(card));
    return fmt::format("the {}speed of {}", cards.size() > 1 ? "mean " : "",
                       fmt::join(cards, ", "));
}

double plan_dcf(const Scope& scope, Plan& plan) {
    const Project& project = scope.project;
    if (!project.uses_dcf) return 1;

    const auto& in_use = scope.rates.in_use();
    std::vector<Retiming> retimings;
    for (const Rate* rate : in_use) retimings.push_back({rate->server, rate->planned});
    for (const Rate& rate : scope.rates.of_versions()) {
        if (std::ranges::count(in_use, &rate) == 0)
            retimings.push_back({rate.server, rate.current.value});
    }
    const auto fitted = fit_dcf(project.recent_jobs, retimings);
    const double dcf = fitted.value_or(1);
    if (std::abs(dcf - project.dcf.value) < 0.01 * dcf) return project.dcf.value;

    plan.changes.push_back({{Field::dcf, project.url, project.url},
                            project.dcf.value,
                            dcf,
                            fitted ? fmt::format("fitted to the last {} in the job log",
                                                 count_of(project.recent_jobs.size(), "task"))
                                   : "there is no job log to fit it to",
                            project.dcf.span});
    return dcf;
}

}  // namespace

void plan_estimates(const Scope& scope, Plan& plan) {
    const Project& project = scope.project;
    if (scope.rates.in_use().empty()) return;

    const double dcf_now = project.uses_dcf ? project.dcf.value : 1;
    const double dcf = plan_dcf(scope, plan);
    double worst = 1;  // today's estimate over the planned one
    for (const Rate* rate : scope.rates.in_use()) {
        if (rate->planned != rate->current.value) {
            plan.changes.push_back({rate->id, rate->current.value.value, rate->planned.value,
                                    flops_reason(*rate), rate->current.span, rate->in_app_info});
        }
        const double error = dcf_now / dcf * (rate->planned / rate->current.value);
        if (std::abs(std::log(error)) > std::abs(std::log(worst))) worst = error;
    }

    if (const double factor = std::max(worst, 1 / worst); factor > tolerable_estimate_error) {
        plan.estimates_off = true;
        plan.findings.push_back({"estimate-off", Severity::warning,
                                 fmt::format("{}: estimates are {:.1f} times too {}", project.name,
                                             factor, worst > 1 ? "long" : "short"),
                                 "boinc-retime fix corrects them"});
    }
}

}  // namespace retime::plan
