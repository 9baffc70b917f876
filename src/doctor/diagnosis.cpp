#include <fmt/core.h>

#include "checks.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/stranded.hpp"

namespace retime::doctor {
namespace {

void check_dcf(const Project& project, Findings& findings) {
    constexpr double lowest = 0.02;
    constexpr double highest = 80;
    const double dcf = project.dcf.value;
    if (!project.uses_dcf || (dcf >= lowest && dcf <= highest)) return;
    const bool has_gpu_work = std::ranges::any_of(project.tasks, [&](const Task& task) {
        return !task.finished && project.resources_of(task).vendor;
    });
    findings.push_back(
        {FindingCode::dcf_stops_work_fetch,
         Severity::warning,
         fmt::format("{}: the client has stopped filling its queue, and asks for a second of work "
                     "at a time",
                     project.name),
         has_gpu_work ? "boinc-retime fix --force sets it right"
                      : "run boinc-retime fix --force once the project has a GPU task, or reset "
                        "the project while it has no tasks",
         {fmt::format("the duration correction factor is {:g}, outside {:g} to {:g}", dcf, lowest,
                      highest)}});
}

// make_plan reports the versions that have tasks.
void check_spare_versions(const Host& host, const Project& project, Findings& findings) {
    std::vector<bool> has_tasks(project.versions.size());
    for (const Task& task : project.tasks) {
        if (!task.finished) has_tasks[task.version] = true;
    }
    for (std::size_t i = 0; i < project.versions.size(); ++i) {
        const AppVersion& version = project.versions[i];
        auto finding = plan::why_stranded(host, project, version, version.resources);
        if (has_tasks[i] || !finding) continue;
        finding->severity = Severity::info;
        finding->evidence.emplace_back("it has no tasks now");
        findings.push_back(std::move(*finding));
    }
}

// make_plan reports a figure that a measurement shows to be too high, since limits depend on it.
void check_peak(const Card& card, const Speed& speed, Findings& findings) {
    constexpr Flops beyond_any_card{2e15};
    constexpr double most_boost = 1.6;  // cards run at up to 1.2 times their rating
    const bool is_known = speed.source != Source::nominal && !speed.doubtful;
    Finding finding{FindingCode::peak_flops_wrong, Severity::info,
                    fmt::format("BOINC rates {} at {:.0f} GFLOPS, which is wrong", label_of(card),
                                card.peak.value / giga),
                    "a newer client may rate the card correctly; until then, first estimates and "
                    "credit may be off"};
    if (card.peak == boinc::placeholder_peak) {
        finding.evidence = {"exactly 100 GFLOPS is what the client puts where it cannot tell"};
    } else if (is_known && speed.fp32 / card.peak > most_boost) {
        finding.evidence = {fmt::format("its {} speed is {:.0f} GFLOPS, {:.1f} times as much",
                                        to_string(speed.source), speed.fp32.value / giga,
                                        speed.fp32 / card.peak)};
    } else if (!is_known && card.peak > beyond_any_card) {
        finding.severity = Severity::warning;
        finding.evidence = {"no card is nearly that fast, and servers derive limits from it"};
        finding.remedy = "run boinc-retime probe, then boinc-retime fix";
    } else {
        return;
    }
    findings.push_back(std::move(finding));
}

}  // namespace

std::string labels_of(const std::vector<Card>& cards) {
    std::vector<std::string> labels;
    labels.reserve(cards.size());
    for (const Card& card : cards) labels.push_back(label_of(card));
    return listed(labels);
}

Diagnosis diagnose(const Case& facts) {
    Diagnosis diagnosis;
    for (const Project& project : facts.host().projects) {
        if (facts.policy.for_project(project.url).ignore) continue;
        check_kernel_images(facts, project, diagnosis);
        check_failures(facts, project, diagnosis);
        check_spare_versions(facts.host(), project, diagnosis.findings);
        check_app_config(facts, project, diagnosis.findings);
        check_dcf(project, diagnosis.findings);
    }
    for (const Card& card : facts.host().cards) {
        if (card.use == CardUse::used) {
            check_peak(card, facts.speeds.at(card.id), diagnosis.findings);
        }
    }
    for (const Vendor vendor : facts.awaiting_restart) {
        diagnosis.findings.push_back(
            {FindingCode::restart_needed,
             Severity::warning,
             fmt::format("the client uses fewer {} cards than cc_config.xml gives it",
                         to_string(vendor)),
             "restart the client, then run boinc-retime fix",
             {"it reads use_all_gpus and ignore_*_dev only as it starts"}});
    }
    return diagnosis;
}

}  // namespace retime::doctor
