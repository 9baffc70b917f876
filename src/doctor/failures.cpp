// What lately failed tasks have in common: one of the client's limits, or a card.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "checks.hpp"
#include "failed_tasks.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

// Fewer may be bad workunits.
constexpr std::size_t failures_to_matter = 3;

struct Limit {
    FailureKind kind;
    FindingCode code;
    std::string_view name;
    const char* remedy;
};

constexpr Limit limits[] = {
    {FailureKind::time_limit, FindingCode::time_limit_exceeded, "the time limit (exit 197)",
     "`sudo boinc-retime status` says whether the other tasks are protected, and if not, what to "
     "type"},
    {FailureKind::disk_limit, FindingCode::disk_limit_exceeded, "the disk limit (exit 196)",
     "a longer time limit cannot help. Tell the project that its rsc_disk_bound is too low"},
    {FailureKind::memory_limit, FindingCode::memory_limit_exceeded, "the memory limit (exit 198)",
     "a longer time limit cannot help. Let BOINC use more memory in its computing preferences"},
    {FailureKind::hung_at_exit, FindingCode::app_does_not_exit,
     "the very end (exit 194), as the app had done its work and did not exit",
     "a longer time limit cannot help. A busy disk or too little memory can hold an app up; if "
     "this host has "
     "neither, tell the project"}};

// Any project has some bad tasks, so failures are worth a warning only while they are fresh, and
// while the last few are more than a fifth of the tasks that have ended since.
bool stand_out(std::vector<WallTime> failures, const std::vector<WallTime>& successes,
               WallTime now) {
    std::ranges::sort(failures, std::greater{});
    if (now - failures.front() > failure_is_news) return false;
    for (std::size_t count = failures_to_matter; count <= failures.size(); ++count) {
        const auto since = std::ranges::count_if(
            successes, [&](WallTime end) { return end >= failures[count - 1]; });
        if (static_cast<std::size_t>(since) < 4 * count) return true;
    }
    return false;
}

void make_information(Finding& finding) {
    finding.severity = Severity::info;
    finding.remedy =
        "nothing is needed, as the failures are old, or few among the tasks that finish";
}

void report_limit(const DoctorInput& input, const Project& project,
                  const std::vector<FailedTask>& failed_tasks, const Limit& limit,
                  Findings& findings) {
    std::vector<std::string> evidence;
    bool is_news = false;
    for (const FailedTask& failed : failed_tasks) {
        if (failed.kind != limit.kind) continue;
        is_news = is_news || input.now - failed.ended <= failure_is_news;
        evidence.push_back(fmt::format("{} after {}{}", failed.task, duration_text(failed.elapsed),
                                       failed.card ? " on " + to_string(*failed.card) : ""));
    }
    if (evidence.empty()) return;
    findings.push_back({.code = limit.code,
                        .severity = is_news ? Severity::warning : Severity::info,
                        .message = fmt::format("{}: BOINC aborted {} at {}", project.name,
                                               count_of(evidence.size(), "task"), limit.name),
                        .remedy = limit.remedy,
                        .evidence = first_few(std::move(evidence)),
                        .subject = project.url});
}

struct Tally {
    std::map<std::optional<CardId>, std::size_t> by_card;
    std::size_t blaming_kernel_image = 0;
    Seconds longest{1};
    std::vector<WallTime> ends;
};

bool is_quick_failure_on_a_card(const FailedTask& failed) {
    return failed.kind == FailureKind::app && failed.elapsed <= quick_failure_time &&
           failed.version != nullptr && failed.version->resources.vendor;
}

// Also a card that has been excluded since, as its failures are still on record.
bool lacks_code_for_a_card(const DoctorInput& input, const Project& project,
                           const AppVersion& version) {
    return std::ranges::any_of(cards_of(input, project, version),
                               [](const plan::CardAccess& access) {
                                   return access.card->use == CardUse::used && access.lacks_code();
                               });
}

Tally quick_failures_of(const AppVersion& version, const std::vector<FailedTask>& failed_tasks) {
    Tally tally;
    for (const FailedTask& failed : failed_tasks) {
        if (failed.version != &version || !is_quick_failure_on_a_card(failed)) continue;
        ++tally.by_card[failed.card];
        tally.ends.push_back(failed.ended);
        tally.longest = std::max(tally.longest, failed.elapsed);
        if (failed.blames_kernel_image) ++tally.blaming_kernel_image;
    }
    return tally;
}

// Whether a task of this version has got past the point where the others failed.
bool works_on(const Card& card, const Project& project, const AppVersion& version,
              const Tally& tally) {
    const auto did = [&](const TaskRun& run) {
        return run.version == key_of(version) && run.card == card.id && shows_that_it_runs(run);
    };
    const auto does = [&](const Task& task) {
        return &project.versions[task.version] == &version &&
               present_card(project, task) == card.id && task.progress->fraction_done > 0 &&
               task.progress->in_this_process > 3 * tally.longest;
    };
    return std::ranges::any_of(project.runs, did) || std::ranges::any_of(project.tasks, does);
}

void report_quick_failures(const DoctorInput& input, const Project& project,
                           const AppVersion& version, Tally tally, bool blames_a_card,
                           Findings& findings) {
    Finding finding{.code = FindingCode::quick_failures,
                    .severity = Severity::error,
                    .subject = subject_of(project, version)};
    // Failures that could have been on a card without code are explained by that.
    if (lacks_code_for_a_card(input, project, version)) tally.by_card[std::nullopt] = 0;
    std::size_t unexplained = tally.by_card[std::nullopt];
    for (const plan::CardAccess& access : cards_of(input, project, version)) {
        if (!access.is_given() || access.lacks_code()) continue;
        const Card& card = *access.card;
        const std::size_t failures = tally.by_card[card.id];
        const bool works = works_on(card, project, version, tally);
        unexplained += failures;
        finding.evidence.push_back(fmt::format("{} on {}{}", failures, label_of(card),
                                               works ? ", where it has been seen to work" : ""));
    }
    if (unexplained < failures_to_matter) return;
    if (const std::size_t unplaced = tally.by_card[std::nullopt]; unplaced > 0) {
        finding.evidence.push_back(fmt::format("{} on a card that is not known", unplaced));
    }
    if (tally.blaming_kernel_image > 0) {
        finding.evidence.push_back(
            fmt::format("{} said that there was no code for the card", tally.blaming_kernel_image));
    }
    finding.message =
        fmt::format("{}: {} of {} failed within {}", project.name, count_of(unexplained, "task"),
                    label_of(version), duration_text(quick_failure_time));
    std::set<std::string_view> of_other_versions;
    for (const TaskRun& run : project.runs) {
        if (run.version != key_of(version)) of_other_versions.insert(run.task);
    }
    const auto successes = successes_of(
        input, project, [&](const std::string& task) { return !of_other_versions.contains(task); });
    if (blames_a_card) {
        finding.remedy =
            "one card is at fault; `sudo boinc-retime doctor` has the remedy under card-failing";
    } else if (stand_out(tally.ends, successes, input.now)) {
        finding.severity = Severity::warning;
        finding.remedy =
            "nothing shows that one card is at fault. Read the tasks' output on the project's "
            "site. "
            "To save the waiting tasks meanwhile, run " +
            project_command(input, project, "suspend");
    } else {
        make_information(finding);
    }
    findings.push_back(std::move(finding));
}

// The rest, which must not pass for good health: late ones, those on the CPU, those that never
// started, and those whose version the client has forgotten.
void report_other_failures(const DoctorInput& input, const Project& project,
                           const std::vector<FailedTask>& failed_tasks, Findings& findings) {
    std::set<std::string> lacking_code;
    for (const AppVersion& version : project.versions) {
        if (lacks_code_for_a_card(input, project, version)) lacking_code.insert(version.app);
    }
    std::vector<std::string> evidence;
    std::vector<WallTime> ends;
    for (const FailedTask& failed : failed_tasks) {
        const bool is_explained = failed.version == nullptr && lacking_code.contains(failed.app) &&
                                  failed.elapsed <= quick_failure_time;
        if (failed.kind != FailureKind::not_started &&
            (failed.kind != FailureKind::app || is_explained ||
             is_quick_failure_on_a_card(failed))) {
            continue;
        }
        evidence.push_back(failure_text(failed) +
                           (failed.card ? " on " + to_string(*failed.card) : ""));
        ends.push_back(failed.ended);
    }
    if (evidence.size() < failures_to_matter) return;
    Finding finding{
        .code = FindingCode::tasks_failed,
        .message = fmt::format("{}: {} failed, and the cause does not show on this computer",
                               project.name, count_of(evidence.size(), "task")),
        .remedy = "read the tasks' output on the project's site, and BOINC's event log with " +
                  boinccmd(input, "--get_messages"),
        .evidence = first_few(std::move(evidence)),
        .subject = project.url};
    const auto successes = successes_of(input, project, [](const std::string&) { return true; });
    if (!stand_out(ends, successes, input.now)) make_information(finding);
    findings.push_back(std::move(finding));
}

}  // namespace

void check_failures(const DoctorInput& input, const Project& project, Diagnosis& diagnosis) {
    std::vector<FailedTask> failed_tasks = find_failed_tasks(input, project);
    if (failed_tasks.empty()) return;
    for (const Limit& limit : limits) {
        report_limit(input, project, failed_tasks, limit, diagnosis.findings);
    }
    for (const AppVersion& version : project.versions) {
        if (!version.resources.vendor) continue;
        const std::map<CardId, Severity> blamed =
            check_failing_cards(input, project, version, failed_tasks, diagnosis);
        bool still_fails = false;
        for (const auto& [card, severity] : blamed) {
            if (severity != Severity::error) continue;
            diagnosis.failing.insert({project.url, version.app, card});
            still_fails = true;
        }
        report_quick_failures(input, project, version, quick_failures_of(version, failed_tasks),
                              still_fails, diagnosis.findings);
        std::erase_if(failed_tasks, [&](const FailedTask& failed) {
            return failed.version == &version && failed.card && blamed.contains(*failed.card);
        });
    }
    report_other_failures(input, project, failed_tasks, diagnosis.findings);
}

}  // namespace retime::doctor
