#include "retime/model/finding.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace retime {

// A switch, so that the compiler reports a code without a name.
std::string_view to_string(FindingCode code) {
    using enum FindingCode;
    switch (code) {
        case abort_on_exit: return "abort-on-exit";
        case app_does_not_exit: return "app-does-not-exit";
        case app_has_no_card: return "app-has-no-card";
        case card_changed: return "card-changed";
        case card_failing: return "card-failing";
        case card_idle: return "card-idle";
        case card_in_no_client: return "card-in-no-client";
        case card_in_two_clients: return "card-in-two-clients";
        case card_listed_twice: return "card-listed-twice";
        case card_not_compared: return "card-not-compared";
        case card_not_measured: return "card-not-measured";
        case card_not_seen_by_client: return "card-not-seen-by-client";
        case card_unused: return "card-unused";
        case cards_unknown: return "cards-unknown";
        case check_failed: return "check-failed";
        case client_not_at_boot: return "client-not-at-boot";
        case client_not_handled: return "client-not-handled";
        case client_stopped: return "client-stopped";
        case client_unreachable: return "client-unreachable";
        case clients_not_recorded: return "clients-not-recorded";
        case config_unreadable: return "config-unreadable";
        case config_unsafe: return "config-unsafe";
        case dcf_cannot_fit_all: return "dcf-cannot-fit-all";
        case dcf_stops_work_fetch: return "dcf-stops-work-fetch";
        case deadline_at_risk: return "deadline-at-risk";
        case disk_limit_exceeded: return "disk-limit-exceeded";
        case edit_overwritten: return "edit-overwritten";
        case edit_unconfirmed: return "edit-unconfirmed";
        case estimate_off: return "estimate-off";
        case events_not_recorded: return "events-not-recorded";
        case file_read_only: return "file-read-only";
        case host_record_shared: return "host-record-shared";
        case limit_kept: return "limit-kept";
        case limit_too_short: return "limit-too-short";
        case memory_limit_exceeded: return "memory-limit-exceeded";
        case move_affects_credit: return "move-affects-credit";
        case move_misses_deadline: return "move-misses-deadline";
        case needs_more_cards: return "needs-more-cards";
        case no_kernel_image: return "no-kernel-image";
        case notify_failed: return "notify-failed";
        case peak_flops_wrong: return "peak-flops-wrong";
        case probe_deferred: return "probe-deferred";
        case project_ignored: return "project-ignored";
        case quick_failures: return "quick-failures";
        case records_damaged: return "records-damaged";
        case records_unreadable: return "records-unreadable";
        case reply_cut_off: return "reply-cut-off";
        case restart_blocked: return "restart-blocked";
        case restart_needed: return "restart-needed";
        case rule_covers_all_versions: return "rule-covers-all-versions";
        case run_finished: return "run-finished";
        case run_unfinished: return "run-unfinished";
        case runs_not_recorded: return "runs-not-recorded";
        case schedule_late: return "schedule-late";
        case schedule_too_slow: return "schedule-too-slow";
        case second_watcher: return "second-watcher";
        case server_only_option: return "server-only-option";
        case setting_ignored: return "setting-ignored";
        case setting_not_kept: return "setting-not-kept";
        case setting_unmatched: return "setting-unmatched";
        case split_unfinished: return "split-unfinished";
        case state_file_ignored: return "state-file-ignored";
        case success_not_recorded: return "success-not-recorded";
        case task_stalled: return "task-stalled";
        case tasks_failed: return "tasks-failed";
        case tasks_not_moved: return "tasks-not-moved";
        case tasks_would_be_discarded: return "tasks-would-be-discarded";
        case time_limit_exceeded: return "time-limit-exceeded";
        case undo_will_not_last: return "undo-will-not-last";
        case watcher_blocked: return "watcher-blocked";
        case watcher_stopped: return "watcher-stopped";
    }
    return {};
}

void add_finding(Findings& findings, Finding finding) {
    if (std::ranges::count(findings, finding.message, &Finding::message) == 0) {
        findings.push_back(std::move(finding));
    }
}

void add_findings(Findings& findings, const Findings& more) {
    for (const Finding& finding : more) add_finding(findings, finding);
}

std::vector<std::string> first_few(std::vector<std::string> lines) {
    constexpr std::size_t most_lines = 5;
    if (lines.size() <= most_lines + 1) return lines;
    const std::size_t rest = lines.size() - most_lines;
    lines.resize(most_lines);
    lines.push_back(fmt::format("and {} more", rest));
    return lines;
}

}  // namespace retime
