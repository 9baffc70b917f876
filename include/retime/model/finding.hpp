// Something that the user should know about the host, under a code that scripts can rely on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace retime {

// Each has a row, with the name that scripts see, in finding.cpp.
enum class FindingCode {
    abort_on_exit,
    app_does_not_exit,
    app_has_no_card,
    card_changed,
    card_failing,
    card_idle,
    card_in_no_client,
    card_in_two_clients,
    card_listed_twice,
    card_not_compared,
    card_not_measured,
    card_not_seen_by_client,
    card_unused,
    cards_unknown,
    check_failed,
    client_not_at_boot,
    client_not_handled,
    client_stopped,
    client_unreachable,
    clients_not_recorded,
    config_unreadable,
    config_unsafe,
    dcf_cannot_fit_all,
    dcf_stops_work_fetch,
    deadline_at_risk,
    disk_limit_exceeded,
    edit_overwritten,
    edit_unconfirmed,
    estimate_off,
    events_not_recorded,
    file_read_only,
    host_record_shared,
    limit_kept,
    limit_too_short,
    memory_limit_exceeded,
    move_affects_credit,
    move_misses_deadline,
    needs_more_cards,
    no_kernel_image,
    notify_failed,
    peak_flops_wrong,
    probe_deferred,
    project_ignored,
    quick_failures,
    records_damaged,
    records_unreadable,
    reply_cut_off,
    restart_blocked,
    restart_needed,
    rule_covers_all_versions,
    run_finished,
    run_unfinished,
    runs_not_recorded,
    schedule_late,
    schedule_too_slow,
    second_watcher,
    server_only_option,
    setting_ignored,
    setting_not_kept,
    setting_unmatched,
    split_unfinished,
    state_file_ignored,
    success_not_recorded,
    task_stalled,
    tasks_failed,
    tasks_not_moved,
    tasks_would_be_discarded,
    time_limit_exceeded,
    undo_will_not_last,
    watcher_blocked,
    watcher_stopped,
};

std::string_view to_string(FindingCode code);

enum class Severity { info, warning, error };

constexpr std::string_view to_string(Severity severity) {
    return severity == Severity::info      ? "info"
           : severity == Severity::warning ? "warning"
                                           : "error";
}

struct Finding {
    FindingCode code{};
    Severity severity = Severity::warning;
    std::string message;
    std::string remedy;
    std::vector<std::string> evidence;  // empty where the message is all that there is to show
    std::vector<std::string> more_remedies;

    // What it is about, such as a project, where the figures in its message move from run to run.
    std::string subject;
};

using Findings = std::vector<Finding>;

// Leaves out any whose message is there already.
void add_finding(Findings& findings, Finding finding);
void add_findings(Findings& findings, const Findings& more);

// Cuts a long list of evidence down to its head, and a count of the rest.
std::vector<std::string> first_few(std::vector<std::string> lines);

}  // namespace retime
