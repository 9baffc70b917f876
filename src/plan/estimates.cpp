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
    for (const auto& [card, speed] : flops.cards) {
        if (!speed.is_spare) cards.push_back(to_string(card));
    }
    return fmt::format("the {}speed of {}{}", cards.size() > 1 ? "mean " : "",
                       fmt::join(cards, ", "),
                       flops.samples > 0 ? ", from " + count_of(flops.samples, "real task") : "");
}

void plan_dcf(const ProjectContext& context, Plan& plan) {
    const Project& project = context.project;
    if (!project.uses_dcf || context.estimates.dcf() == project.dcf.value) return;
    const std::size_t samples = context.estimates.dcf_samples();
    plan.changes.push_back({{Field::dcf, project.url, project.url},
                            project.dcf.value,
                            context.estimates.dcf(),
                            samples > 0 ? "fitted to " + count_of(samples, "real task")
                                        : "fitted to the cards' speeds",
                            project.dcf.span});
}

// Under the server's own `flops`, to which it goes back at every reply.
void report_conflicting_dcfs(const ProjectContext& context, Findings& findings) {
    constexpr std::size_t enough_samples = 3;
    std::multimap<double, std::string> needed;
    for (std::size_t i = 0; i < context.project.versions.size(); ++i) {
        const FlopsEstimate& flops = context.estimates.of_versions()[i];
        if (flops.samples >= enough_samples) {
            needed.emplace(flops.after_reply() / flops.from_runs,
                           label_of(context.project.versions[i]));
        }
    }
    if (!context.project.uses_dcf || needed.empty()) return;
    const auto& [least, quickest] = *needed.begin();
    const auto& [most, slowest] = *needed.rbegin();
    if (most / least <= tolerable_estimate_error) return;
    findings.push_back(
        {.code = FindingCode::dcf_cannot_fit_all,
         .severity = Severity::info,
         .message = fmt::format(
             "{}: BOINC cannot get every app's estimates right at once: tasks of {} take {:.2g} "
             "times the project's estimate, and tasks of {} take {:.2g} times",
             context.project.name, quickest, least, slowest, most),
         .remedy = "nothing to do here: boinc-retime fix corrects each app until the project next "
                   "sends work, and only the project can mend it for good",
         .subject = context.project.url});
}

// A reply with a task of its version puts the server's figure back, and a client whose estimates
// shrink asks for work at once.
bool would_last(const ProjectContext& context, const FlopsEstimate& flops) {
    const ClientVersion& client = context.host.client_version;
    const bool ignores_replies =
        client >= ClientVersion{8, 2, 0} && client < ClientVersion{8, 2, 9};
    if (flops.is_permanent() || ignores_replies || context.project.no_new_tasks) return true;

    // It filled its queue by today's estimates, so it will not ask until the excess is done.
    const double dcf = context.project.uses_dcf ? context.project.dcf.value : 1;
    const Seconds excess =
        flops.queued / flops.from_runs - flops.queued / flops.current.value * dcf;
    return excess / flops.places >= std::chrono::days{1};
}

// Today's estimate over the right one; or 1, if the plan would not mend it for long.
double error_worth_mending(const ProjectContext& context, const FlopsEstimate& flops) {
    const double dcf = context.project.uses_dcf ? context.project.dcf.value : 1;
    const bool mends_dcf = factor_between(dcf, context.estimates.dcf()) > tolerable_estimate_error;
    const bool mends_flops = flops.planned != flops.current.value && would_last(context, flops);
    return mends_dcf || mends_flops ? dcf * (flops.from_runs / flops.current.value) : 1;
}

Finding estimate_off(const ProjectContext& context, const FlopsEstimate& flops, double error) {
    const Project& project = context.project;
    Finding finding{
        FindingCode::estimate_off, Severity::warning,
        error > 1 ? fmt::format("{}: BOINC thinks that tasks take {:.1f} times as long as they do, "
                                "so it may fetch too little work. No task will fail because of it",
                                project.name, error)
                  : fmt::format("{}: tasks take {:.1f} times as long as BOINC thinks, so it may "
                                "fetch more work than it can finish in time",
                                project.name, 1 / error),
        "run `sudo boinc-retime fix`, which corrects the estimates. It restarts BOINC for that at "
        "most "
        "once a day"};
    finding.subject = project.url;
    const Seconds likely = flops.queued / flops.from_runs;
    finding.evidence = {
        fmt::format("BOINC expects these tasks to take {} in all, and {} is more likely",
                    duration_text(likely * error), duration_text(likely))};
    if (project.uses_dcf && context.estimates.dcf() != project.dcf.value) {
        finding.evidence.push_back(fmt::format(
            "the project's duration correction factor (DCF) is {:.3g} and should be {:.3g}",
            project.dcf.value, context.estimates.dcf()));
    }
    return finding;
}

}  // namespace

void plan_estimates(const ProjectContext& context, Plan& plan) {
    if (context.estimates.in_use().empty()) return;
    plan_dcf(context, plan);
    report_conflicting_dcfs(context, plan.findings);

    const FlopsEstimate* worst = nullptr;
    double greatest_error = tolerable_estimate_error;
    for (const FlopsEstimate* flops : context.estimates.in_use()) {
        if (flops->planned != flops->current.value) {
            plan.changes.push_back({flops->id, flops->current.value.value, flops->planned.value,
                                    flops_reason(*flops), flops->current.span, flops->in_app_info});
        }
        if (const double error = factor_between(error_worth_mending(context, *flops), 1);
            error > greatest_error) {
            greatest_error = error;
            worst = flops;
        }
    }
    if (worst == nullptr || context.project.suspended) return;
    plan.estimates_off = true;
    plan.findings.push_back(estimate_off(context, *worst, error_worth_mending(context, *worst)));
}

}  // namespace retime::plan
