#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "retime/commands/event_log.hpp"
#include "retime/model/text.hpp"

namespace retime::commands {
namespace {

using report::Report;

// These tell of something that happened, and so have no end to tell of.
constexpr FindingCode passing_findings[] = {
    FindingCode::card_changed,     FindingCode::client_stopped,
    FindingCode::edit_overwritten, FindingCode::edit_unconfirmed,
    FindingCode::records_damaged,  FindingCode::rule_covers_all_versions,
    FindingCode::run_finished,     FindingCode::reply_cut_off};

// The figures in a message move from one pass to the next, and their units with them.
std::string without_figures(std::string_view message) {
    std::string text;
    for (bool follows_figure = false; !message.empty();) {
        const std::string_view word = take_until(message, ' ');
        const bool is_figure = word.find_first_not_of("0123456789.") == std::string_view::npos;
        if (std::exchange(follows_figure, is_figure) || is_figure) continue;
        std::ranges::copy_if(word, std::back_inserter(text),
                             [](char c) { return c < '0' || c > '9'; });
    }
    return text;
}

Event event_of(const Finding& finding) {
    // Whoever tells of short limits is there to raise them, and tells if that cannot be done.
    const bool is_ours = finding.code == FindingCode::limit_too_short;
    return {.kind = EventKind::finding,
            .message = finding.message,
            .severity = is_ours ? Severity::info : finding.severity,
            .code = std::string{to_string(finding.code)},
            .remedy = is_ours ? "" : finding.remedy};
}

std::string wait_text(const report::Wait& wait) {
    std::string text = "waiting, as " + wait.reason;
    if (wait.tasks_held > 0) {
        text += fmt::format(". Holding back {} until then", count_of(wait.tasks_held, "task"));
    }
    if (!wait.cards_held.empty()) {
        text += fmt::format(". No task is started on {} meanwhile", listed(wait.cards_held));
    }
    return text;
}

std::string edit_text(const Report& report) {
    const Plan& plan = report.plan;
    const std::string what = plan.moves.empty() ? count_of(plan.changes.size(), "value")
                                                : count_of(plan.moves.size(), "task");
    const std::string purpose =
        plan.risks.empty() ? "" : " to protect " + count_of(plan.risks.size(), "task");
    const std::string_view verb = plan.moves.empty() ? "changed" : "moved";
    if (report.dry_run) return fmt::format("would change {}{}", what, purpose);
    if (!report.restarted) return fmt::format("{} {}{}", verb, what, purpose);
    if (!plan.has_work()) return "restarted the client, with nothing to change";
    std::string text = fmt::format("restarted the client and {} {}{}, discarding {} of work", verb,
                                   what, purpose, duration_text(report.discarded));
    if (report.at_stake > Seconds{}) {
        text += " where aborts would have lost " + duration_text(report.at_stake);
    }
    return text;
}

// All that is so, by this report, in the order in which to tell it.
std::vector<std::pair<std::string, Event>> conditions_in(const Report& report) {
    std::vector<std::pair<std::string, Event>> conditions;
    if (const auto& error = report.error) {
        conditions.emplace_back(
            "failure " + without_figures(error->what()),
            Event{EventKind::failure,
                  error->what(),
                  {},
                  error,
                  error->failure() == Failure::deferred ? Severity::warning : Severity::error,
                  std::string{error->finding() ? to_string(*error->finding()) : ""},
                  error->remedy()});
    } else {
        const char* const text =
            report.client_was_running ? "the client is running" : "the client is not running";
        conditions.emplace_back(text, Event{EventKind::status, text});
    }
    for (const Finding& finding : report.all_findings()) {
        if (finding.code == FindingCode::estimate_off) continue;  // never a reason for us to act
        if (report.error && finding.message == report.error->what()) continue;
        conditions.emplace_back(
            fmt::format(
                "{} {} {}", to_string(finding.code), to_string(finding.severity),
                finding.subject.empty() ? without_figures(finding.message) : finding.subject),
            event_of(finding));
    }
    if (report.error) return conditions;

    // A wait is news when its kind changes, not each time another task is the worst.
    if (const auto& wait = report.wait) {
        conditions.emplace_back(
            fmt::format("waiting {} {} {} {}", report.at_stake > Seconds{}, wait->is_withheld,
                        wait->tasks_held > 0, wait->cards_held.size()),
            Event{.kind = EventKind::waiting,
                  .message = wait_text(*wait),
                  .severity = wait->is_withheld ? Severity::error : Severity::info});
    }
    if (report.dry_run && report.plan.has_edits()) {
        conditions.emplace_back("due", Event{EventKind::restart, edit_text(report)});
    }
    return conditions;
}

bool has_an_end(const Event& event) {
    const auto has_code = [&](FindingCode code) { return to_string(code) == event.code; };
    if (event.kind == EventKind::failure) return !has_code(FindingCode::time_limit_exceeded);
    return event.kind == EventKind::finding && std::ranges::none_of(passing_findings, has_code);
}

// A pass that failed, or that had no client to look at, cannot tell that a condition is over.
bool is_out_of_sight(const Event& event, const Report& report) {
    if (report.error) return event.kind != EventKind::failure;
    return !report.client_was_running && report.devices.empty() && event.kind == EventKind::finding;
}

}  // namespace

std::vector<Event> actions_of(const Report& report) {
    std::vector<Event> events;
    if (report.dry_run) return events;
    for (const SavedTask& saved : report.saved) {
        events.push_back(
            {EventKind::saved,
             fmt::format("{} finished after {}; BOINC would have aborted it after {}", saved.task,
                         duration_text(saved.elapsed), duration_text(saved.first_limit))});
    }
    for (const report::RuleLine& line : report.rules) {
        if (line.action == report::RuleAction::propose) continue;
        const bool is_added = line.action == report::RuleAction::add;
        events.push_back(
            {EventKind::rule,
             fmt::format("{} the rule that keeps {} of {} off {}", is_added ? "added" : "removed",
                         line.rule.app, line.rule.project, to_string(line.rule.card))});
    }
    if (report.restarted || (report.edited && report.plan.has_edits())) {
        events.push_back(
            {report.restarted ? EventKind::restart : EventKind::edit, edit_text(report)});
    }
    return events;
}

std::vector<Event> News::of(const Report& report) {
    StandingEvents standing;
    std::vector<Event> begun;
    for (auto& [key, event] : conditions_in(report)) {
        const bool is_chosen_pause =
            event.code == to_string(FindingCode::card_idle) && event.severity == Severity::info;
        if (is_chosen_pause && is_for_log_) continue;
        if (standing.emplace(key, event).second && !standing_.contains(key)) begun.push_back(event);
    }

    std::vector<Event> events;
    for (auto& [key, event] : standing_) {
        if (standing.contains(key)) continue;
        if (is_out_of_sight(event, report)) {
            standing.emplace(key, std::move(event));
        } else if (has_an_end(event) && !(report.error && event.kind == EventKind::failure)) {
            events.push_back({.kind = EventKind::cleared,
                              .message = "no longer so: " + event.message,
                              .code = event.code});
        }
    }
    std::ranges::move(begun, std::back_inserter(events));
    std::ranges::move(actions_of(report), std::back_inserter(events));

    // The report describes the host before the edit, whose own event tells of their end.
    if (report.edited) {
        std::erase_if(standing, [](const auto& entry) {
            return entry.second.code == to_string(FindingCode::limit_too_short);
        });
    }
    standing_ = std::move(standing);
    return events;
}

}  // namespace retime::commands
