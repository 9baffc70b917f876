#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "retime/model/text.hpp"
#include "scope.hpp"

namespace retime::plan {
namespace {

constexpr double tolerable_estimate_error = 2;

std::string flops_reason(const Rate& rate) {
    std::vector<std::string> cards;
    cards.reserve(rate.cards.size());
    for (const auto& entry : rate.cards) cards.push_back(to_string(entry.first));
    return fmt::format("the {}speed of {}{}", cards.size() > 1 ? "mean " : "",
                       fmt::join(cards, ", "),
                       rate.evidence > 0 ? ", from " + count_of(rate.evidence, "real task") : "");
}

void plan_dcf(const Scope& scope, Plan& plan) {
    const Project& project = scope.project;
    if (!project.uses_dcf || scope.rates.dcf() == project.dcf.value) return;
    const std::size_t evidence = scope.rates.dcf_evidence();
    plan.changes.push_back({{Field::dcf, project.url, project.url},
                            project.dcf.value,
                            scope.rates.dcf(),
                            evidence > 0 ? "fitted to " + count_of(evidence, "real task")
                                         : "flops is right without one",
                            project.dcf.span});
}

// Under the server's own `flops`, to which it goes back at every reply.
void report_conflicting_dcfs(const Scope& scope, Findings& findings) {
    constexpr std::size_t enough_evidence = 3;
    std::multimap<double, std::string> needed;
    for (std::size_t i = 0; i < scope.project.versions.size(); ++i) {
        const Rate& rate = scope.rates.of_versions()[i];
        if (rate.evidence >= enough_evidence) {
            needed.emplace(rate.server / rate.believed, label_of(scope.project.versions[i]));
        }
    }
    if (!scope.project.uses_dcf || needed.empty()) return;
    const auto& [least, quickest] = *needed.begin();
    const auto& [most, slowest] = *needed.rbegin();
    if (most / least <= tolerable_estimate_error) return;
    findings.push_back(
        {FindingCode::dcf_cannot_fit_all, Severity::info,
         fmt::format("{}: no one DCF fits all apps; {} needs {:.2g} and {} needs {:.2g}",
                     scope.project.name, quickest, least, slowest, most),
         "fix makes up the difference in flops, until the server's next reply; only the project "
         "can mend it for good"});
}

}  // namespace

void plan_estimates(const Scope& scope, Plan& plan) {
    const Project& project = scope.project;
    if (scope.rates.in_use().empty()) return;
    plan_dcf(scope, plan);
    report_conflicting_dcfs(scope, plan.findings);

    const double dcf_error = project.uses_dcf ? project.dcf.value / scope.rates.dcf() : 1;
    double worst = 1;  // today's estimate over the planned one
    for (const Rate* rate : scope.rates.in_use()) {
        if (rate->planned != rate->current.value) {
            plan.changes.push_back({rate->id, rate->current.value.value, rate->planned.value,
                                    flops_reason(*rate), rate->current.span, rate->in_app_info});
        }
        const double error = dcf_error * (rate->planned / rate->current.value);
        if (std::abs(std::log(error)) > std::abs(std::log(worst))) worst = error;
    }

    if (const double factor = std::max(worst, 1 / worst); factor > tolerable_estimate_error) {
        plan.estimates_off = true;
        plan.findings.push_back(
            {FindingCode::estimate_off,
             Severity::warning,
             fmt::format("{}: estimates are {:.1f} times too {}", project.name, factor,
                         worst > 1 ? "long" : "short"),
             "fix corrects them, restarting the client for that at most once a day unless forced",
             {fmt::format("the DCF is {:g} and should be {:g}; with flops, that makes {:.2g} times "
                          "the right estimate",
                          project.dcf.value, scope.rates.dcf(), worst)}});
    }
}

}  // namespace retime::plan
