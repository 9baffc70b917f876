#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "project_context.hpp"
#include "retime/model/text.hpp"

namespace retime::plan {
namespace {

constexpr double tolerable_estimate_error = 2;

std::string flops_reason(const FlopsEstimate& flops) {
    std::vector<std::string> cards;
    cards.reserve(flops.cards.size());
    for (const auto& entry : flops.cards) cards.push_back(to_string(entry.first));
    return fmt::format("the {}speed of {}{}", cards.size() > 1 ? "mean " : "",
                       fmt::join(cards, ", "),
                       flops.samples > 0 ? ", from " + count_of(flops.samples, "real task") : "");
}

void plan_dcf(const ProjectContext& context, Plan& plan) {
    const Project& project = context.project;
    if (!project.uses_dcf || context.estimates.dcf() == project.dcf.value) return;
    const std::size_t samples = context.estimates.dcf_samples();
    plan.changes.push_back(
        {{Field::dcf, project.url, project.url},
         project.dcf.value,
         context.estimates.dcf(),
         samples > 0 ? "fitted to " + count_of(samples, "real task") : "flops is right without one",
         project.dcf.span});
}

// Under the server's own `flops`, to which it goes back at every reply.
void report_conflicting_dcfs(const ProjectContext& context, Findings& findings) {
    constexpr std::size_t enough_samples = 3;
    std::multimap<double, std::string> needed;
    for (std::size_t i = 0; i < context.project.versions.size(); ++i) {
        const FlopsEstimate& flops = context.estimates.of_versions()[i];
        if (flops.samples >= enough_samples) {
            needed.emplace(flops.server / flops.from_runs, label_of(context.project.versions[i]));
        }
    }
    if (!context.project.uses_dcf || needed.empty()) return;
    const auto& [least, quickest] = *needed.begin();
    const auto& [most, slowest] = *needed.rbegin();
    if (most / least <= tolerable_estimate_error) return;
    findings.push_back(
        {FindingCode::dcf_cannot_fit_all, Severity::info,
         fmt::format("{}: no one DCF fits all apps; {} needs {:.2g} and {} needs {:.2g}",
                     context.project.name, quickest, least, slowest, most),
         "fix makes up the difference in flops, until the server's next reply; only the project "
         "can mend it for good"});
}

}  // namespace

void plan_estimates(const ProjectContext& context, Plan& plan) {
    const Project& project = context.project;
    if (context.estimates.in_use().empty()) return;
    plan_dcf(context, plan);
    report_conflicting_dcfs(context, plan.findings);

    const double dcf_error = project.uses_dcf ? project.dcf.value / context.estimates.dcf() : 1;
    double worst = 1;  // today's estimate over the planned one
    for (const FlopsEstimate* flops : context.estimates.in_use()) {
        if (flops->planned != flops->current.value) {
            plan.changes.push_back({flops->id, flops->current.value.value, flops->planned.value,
                                    flops_reason(*flops), flops->current.span, flops->in_app_info});
        }
        const double error = dcf_error * (flops->planned / flops->current.value);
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
                          project.dcf.value, context.estimates.dcf(), worst)}});
    }
}

}  // namespace retime::plan
