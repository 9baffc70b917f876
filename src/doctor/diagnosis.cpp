#include <fmt/core.h>

#include "checks.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

// make_plan reports the versions that have tasks.
void check_spare_versions(const Host& host, const Project& project, Findings& findings) {
    std::vector<bool> has_tasks(project.versions.size());
    for (const Task& task : project.tasks) {
        if (!task.finished) has_tasks[task.version] = true;
    }
    for (std::size_t i = 0; i < project.versions.size(); ++i) {
        const AppVersion& version = project.versions[i];
        auto finding = plan::why_no_usable_gpu(host, project, version, version.resources);
        // As after `split`. The server is not told of such cards, so it sends nothing for them.
        const auto cards = plan::card_access(host.cards, project, version, version.resources);
        const bool are_all_ignored =
            !cards.empty() && std::ranges::all_of(cards, [](const plan::CardAccess& access) {
                return access.obstacle == plan::Obstacle::ignored;
            });
        if (has_tasks[i] || !finding || are_all_ignored) continue;
        finding->severity = Severity::info;
        finding->evidence.emplace_back("the version has no tasks now");
        findings.push_back(std::move(*finding));
    }
}

// make_plan reports a figure that a measurement shows to be too high, since limits depend on it.
void check_peak(const Card& card, const Speed& speed, Findings& findings) {
    constexpr Flops beyond_any_card{2e15};
    constexpr double most_boost = 1.6;  // cards run at up to 1.2 times their rating
    const bool is_known = speed.source != Source::nominal && !speed.doubtful;
    Finding finding{FindingCode::peak_flops_wrong, Severity::info,
                    fmt::format("BOINC rates {} at {:.0f} GFLOPS, which is wrong, so first "
                                "estimates and credit may be off",
                                label_of(card), card.peak.value / giga),
                    "nothing is needed; a newer BOINC may rate the card correctly"};
    if (card.peak == boinc::placeholder_peak) {
        finding.evidence = {"exactly 100 GFLOPS is what BOINC puts where it cannot tell"};
    } else if (card.corrected_peak) {
        finding.evidence = {fmt::format(
            "its cores and clock give {:.0f} GFLOPS; this BOINC is older than the card's design",
            card.corrected_peak->value / giga)};
    } else if (is_known && speed.fp32 / card.peak > most_boost) {
        finding.evidence = {fmt::format("its {} speed is {:.0f} GFLOPS, {:.1f} times as much",
                                        to_string(speed.source), speed.fp32.value / giga,
                                        speed.fp32 / card.peak)};
    } else if (!is_known && card.peak > beyond_any_card) {
        finding.severity = Severity::warning;
        finding.evidence = {
            "no card is nearly that fast, and servers derive time limits from the rating, so tasks "
            "may be aborted"};
        finding.remedy =
            "run `sudo boinc-retime probe`, then `sudo boinc-retime fix`. If the card cannot be "
            "measured, give its real speed in /etc/boinc-retime.conf";
    } else {
        return;
    }
    findings.push_back(std::move(finding));
}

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
         fmt::format("{}: BOINC has stopped filling its queue, as its estimates are far off. No "
                     "task will fail because of it, but cards may run dry",
                     project.name),
         has_gpu_work
             ? "run `sudo boinc-retime fix --force`"
             : "run `sudo boinc-retime fix --force` once the project has a GPU task, or reset "
               "the project while it has no tasks",
         {fmt::format("the duration correction factor is {:g}, outside {:g} to {:g}", dcf, lowest,
                      highest)}});
}

void check_restart(const DoctorInput& input, Findings& findings) {
    if (!input.restart_obstacle) return;
    const RestartObstacle& obstacle = *input.restart_obstacle;
    Finding finding{
        .code = FindingCode::restart_blocked,
        .message = fmt::format(
            "a task that runs out of time cannot be saved, as BOINC could not be restarted: {}",
            obstacle.cause),
        .remedy = obstacle.remedy.empty() ? "run `sudo boinc-retime doctor` to check again"
                                          : obstacle.remedy,
        .evidence = {"nothing was changed, and BOINC is still running"},
        .subject = "client"};
    // Such a refusal's own remedy serves for one run, and a watcher needs one that lasts.
    if (obstacle.lies_in_how_it_was_started) {
        finding.remedy = fmt::format(
            "run BOINC as a service, which the Manager can still connect to: stop BOINC, "
            "then run `sudo systemctl enable --now boinc-client`. The service must use the data "
            "folder {}",
            input.files.folder.native());
        finding.more_remedies = {
            "or, if something else must start BOINC, put the lines stop-command = COMMAND and "
            "start-command = COMMAND in /etc/boinc-retime.conf"};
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

Diagnosis diagnose(const DoctorInput& input) {
    return diagnose(input, plan::make_plan(input.host(), input.speeds, input.edit_history,
                                           input.policy, input.now));
}

Diagnosis diagnose(const DoctorInput& input, Plan plan) {
    Diagnosis diagnosis{std::move(plan), input.compat};
    diagnosis.plan.drop_edits();
    explain_unused_cards(input, diagnosis.plan);
    check_restart(input, diagnosis.findings);
    for (const Project& project : input.host().projects) {
        if (input.policy.for_project(project).ignore) continue;
        check_failures(input, project, diagnosis);
        check_kernel_images(input, project, diagnosis);
        check_spare_versions(input.host(), project, diagnosis.findings);
        check_app_config(input, project, diagnosis.findings);
        check_dcf(project, diagnosis.findings);
    }
    for (const Card& card : input.host().cards) {
        if (card.use == CardUse::used) {
            check_peak(card, input.speeds.at(card.id), diagnosis.findings);
        }
    }
    for (const Vendor vendor : all_vendors) {
        if (!awaits_restart(input, vendor)) continue;
        diagnosis.findings.push_back(
            {FindingCode::restart_needed,
             Severity::warning,
             fmt::format("BOINC uses fewer {} cards than cc_config.xml allows. No task will fail "
                         "because of it",
                         to_string(vendor)),
             "restart BOINC, then run `sudo boinc-retime fix`",
             {"BOINC reads use_all_gpus and ignore_*_dev only as it starts"}});
    }
    check_progress(input, diagnosis.findings);
    check_idle_cards(input, diagnosis.findings);
    check_cc_config(input, diagnosis.findings);
    check_stray_configs(input, diagnosis.findings);
    check_repeated_cards(input, diagnosis.findings);
    check_unseen_cards(input, diagnosis.findings);
    return diagnosis;
}

}  // namespace retime::doctor
