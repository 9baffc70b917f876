#include "edit_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "table.hpp"

namespace retime::report {
namespace {

std::string before_and_after(Seconds before, Seconds after) {
    const std::string old_text = duration_text(before);
    const std::string new_text = duration_text(after);
    return old_text == new_text ? old_text : old_text + " -> " + new_text;
}

std::string nothing_done(const Report& report) {
    if (report.restarted) return "Nothing was left to change. BOINC is running again.\n";
    if (report.command == "undo") return "There is nothing to put back.\n";
    if (report.command == "move") return "No task was moved.\n";
    const std::size_t risks = report.plan.risks.size();
    if (risks == 0) return "Nothing to do: no task is at risk of running out of time.\n";
    if (!report.next_run_within) {
        return fmt::format(
            "Nothing to do yet, with {} at risk: none can run out of time as things stand.\n",
            count_of(risks, "task"));
    }
    return fmt::format("Nothing to do yet, with {} at risk. The next run is needed within {}.\n",
                       count_of(risks, "task"), duration_text(*report.next_run_within));
}

}  // namespace

std::string times_section(const Report& report, std::size_t rows) {
    if (report.plan.changes.empty() || report.times.empty()) return "";
    Table table{{"project", "app", ">tasks", "time limit", "BOINC's estimate"}};
    for (const TimeChange& change : report.times) {
        table.add({change.project_name, change.version, std::to_string(change.tasks),
                   before_and_after(change.old_limit, change.new_limit),
                   before_and_after(change.old_estimate, change.new_estimate)});
    }
    return fmt::format("{} (the times are for each app's task with the shortest limit)\n{}",
                       report.changed ? "Changes" : "Changes planned", table.text(rows));
}

std::string values_section(const Report& report) {
    std::vector<Change> changes = report.plan.changes;
    if (changes.empty()) return "";
    // The few changes to a whole project come before the many to its tasks.
    std::ranges::stable_sort(changes, std::greater{},
                             [](const Change& change) { return change.id.field; });
    Table table{{"field", "of", ">old", ">new", "why"}};
    for (const Change& change : changes) {
        table.add({std::string{change.id.field == Field::dcf ? "DCF" : to_string(change.id.field)},
                   change.id.target, fmt::format("{:.4g}", change.old_value),
                   fmt::format("{:.4g}", change.new_value), change.reason});
    }
    return "Values in BOINC's files\n" + table.text();
}

std::string moves_section(const Report& report, std::size_t rows) {
    if (report.plan.moves.empty()) return "";
    Table table{{"task", "from", "to", "time limit"}};
    for (const Move& move : report.plan.moves) {
        table.add({move.task.name, move.from, label_of(move.to),
                   before_and_after(move.old_limit, move.new_limit)});
    }
    return (report.changed ? "Moves\n" : "Moves planned\n") + table.text(rows);
}

std::string edit_summary(const Report& report) {
    const Plan& plan = report.plan;
    if (!plan.has_edits() && !report.rules.empty()) return "";  // their section has said it
    const auto what = plan.moves.empty() ? count_of(plan.changes.size(), "value")
                                         : count_of(plan.moves.size(), "task");
    const std::size_t risks = plan.risks.size();
    const auto rescue =
        risks == 0 ? "" : fmt::format(" to protect {} at risk", count_of(risks, "task"));
    if (report.would_change()) {
        return fmt::format(
            "Would {} {}{}{}. Nothing was written.\nTo do it, run the same command {}.\n",
            plan.moves.empty() ? "change" : "move", what, rescue,
            report.client_was_running ? ", and restart BOINC" : "",
            plan.moves.empty() ? "without --dry-run" : "with --yes in place of --dry-run");
    }
    if (!report.changed) return nothing_done(report);
    return fmt::format("{} {}{}. {}\n", plan.moves.empty() ? "Changed" : "Moved", what, rescue,
                       report.restarted ? "BOINC is running again, with every task."
                                        : "BOINC is not running, and has not been started.");
}

}  // namespace retime::report
