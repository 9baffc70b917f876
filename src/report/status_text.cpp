#include "status_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "retime/model/text.hpp"
#include "table.hpp"

namespace retime::report {
namespace {

std::string duration_or_dash(std::optional<Seconds> time) {
    return time ? duration_text(*time) : "-";
}

std::string verdict_of(const Protection& protection) {
    if (!protection.is_known) return "Cannot tell whether this host is protected";
    if (!protection.is_protected()) return "Not protected: " + printable(protection.reason);
    if (protection.watcher_running) return "Protected: the watcher is running";
    return "Protected: fix runs at least every " +
           duration_text(protection.schedule.value_or(Seconds{}));
}

// Tasks with the same figures share a row, unless all rows are wanted.
std::string risk_table(std::span<const Risk> risks, std::string_view what_of_them,
                       std::size_t rows) {
    if (risks.empty()) return "";
    std::vector<std::pair<const Risk*, std::size_t>> groups;
    std::map<std::vector<std::string>, std::size_t> places;
    const auto figures_of = [](const Risk& risk) -> std::vector<std::string> {
        return {duration_text(risk.limit), duration_text(risk.expected),
                risk.card ? to_string(*risk.card) : "-", std::string{description_of(risk.basis)}};
    };
    for (const Risk& risk : risks) {
        std::vector<std::string> kind = figures_of(risk);
        kind.push_back(risk.task.project + ' ' + (rows == all_rows ? risk.task.name : ""));
        const auto [place, is_new] = places.try_emplace(std::move(kind), groups.size());
        if (is_new) groups.emplace_back(&risk, 0);
        ++groups[place->second].second;
    }
    Table table{{"task", ">limit", ">may need", "on", "judged by"}};
    for (const auto& [risk, count] : groups) {
        std::vector<std::string> row = figures_of(*risk);
        row.insert(row.begin(), count == 1
                                    ? risk->task.name
                                    : fmt::format("{} and {} like it", risk->task.name, count - 1));
        table.add(std::move(row));
    }
    return fmt::format("{} at risk, {}\n{}", count_of(risks.size(), "task"), what_of_them,
                       table.text(rows));
}

// A finding or a failure goes by how bad it is.
std::string_view label_of(const Event& event) {
    const bool is_trouble = event.kind == EventKind::finding || event.kind == EventKind::failure;
    return is_trouble ? to_string(event.severity) : to_string(event.kind);
}

std::vector<std::string> history_row(const RunGroup& group) {
    const auto count = [&](std::size_t number) {
        return group.card ? std::to_string(number) : "-";
    };
    const auto per_day = group.tasks_per_day();
    return {group.card ? fmt::format("{} {}", to_string(*group.card), group.card_name) : "unknown",
            std::to_string(group.count(TaskOutcome::succeeded)),
            per_day ? fmt::format("{:.1f}", *per_day) : "-",
            duration_or_dash(group.quantile(0.5)),
            duration_or_dash(group.quantile(tail_share)),
            group.card ? duration_text(group.runs.back().limit) : "-",
            count(group.count_saved()),
            count(group.count(TaskOutcome::timed_out)),
            count(group.count(TaskOutcome::failed))};
}

// They are of one app version.
std::string history_table(std::span<const RunGroup> groups) {
    Table table{{"card", ">done", ">a day", ">median", ">slow tail", ">limit", ">saved",
                 ">timed out", ">failed"}};
    WallTime from = groups.front().from();
    WallTime to = from;
    std::size_t running = 0;
    for (const RunGroup& group : groups) {
        table.add(history_row(group));
        from = std::min(from, group.from());
        to = std::max(to, group.to());
        running += group.count(TaskOutcome::running);
    }
    return fmt::format("{}, {}{}\n{}", printable(groups.front().title()), dates_text(from, to),
                       running > 0 ? fmt::format(" ({} running)", running) : "", table.text());
}

}  // namespace

std::string protection_section(const Report& report) {
    if (!report.protection) return "";
    const Protection& protection = *report.protection;
    std::string text = verdict_of(protection) + '.';
    if (const auto& stats = report.restart_stats) {
        text += fmt::format(
            " {}; {}, {} saved.",
            protection.since_check
                ? fmt::format("Last check {} ago", duration_text(*protection.since_check))
                : "No check yet",
            count_of(stats->restarts, "restart"), count_of(stats->tasks_saved, "task"));
    }
    if (!protection.remedy.empty()) return text + "\n  " + printable(protection.remedy) + '\n';
    // Limits and estimates are the watcher's own business.
    const auto needs_attention = [](const Finding& finding) {
        return finding.severity > Severity::info && finding.code != FindingCode::limit_too_short &&
               finding.code != FindingCode::estimate_off;
    };
    if (std::ranges::none_of(report.all_findings(), needs_attention)) return text + '\n';
    return text + (protection.is_protected()
                       ? "\n  But something else needs your attention: see the end.\n"
                       : "\n  What to do is at the end.\n");
}

std::string running_section(const std::vector<RunningTask>& tasks, std::size_t rows) {
    if (tasks.empty()) return "";
    std::vector<RunningTask> in_order = tasks;
    std::ranges::stable_sort(in_order, {}, [](const RunningTask& task) {
        return std::pair{!task.card, task.card};
    });
    Table table{{"task", "card", ">elapsed", ">expected", ">limit"}};
    for (const RunningTask& task : in_order) {
        table.add({task.task.name, task.card ? to_string(*task.card) : "-",
                   duration_text(task.elapsed), duration_or_dash(task.expected),
                   duration_or_dash(task.limit)});
    }
    return "Running\n" + table.text(rows);
}

std::string risks_section(const Report& report, std::size_t rows) {
    std::vector<Risk> risks = report.plan.risks;
    if (risks.empty()) return "No task is at risk of running out of time.\n";
    std::ranges::stable_sort(risks, {}, &Risk::headroom);
    const auto close = std::stable_partition(
        risks.begin(), risks.end(), [](const Risk& risk) { return risk.will_be_aborted(); });
    return risk_table({risks.begin(), close},
                      "which will be aborted on the card shown unless the limit is raised", rows) +
           risk_table({close, risks.end()}, "which should finish, but too close for comfort",
                      rows) +
           (report.is_in_hand()
                ? "The watcher will raise these limits when a task needs it. You need do nothing.\n"
                : "To raise these limits now, run: sudo boinc-retime fix\n");
}

std::string log_section(const std::vector<Event>& events) {
    if (events.empty()) return "Nothing has been logged yet. The watcher and fix write the log.\n";
    std::string text;
    for (const Event& event : events) {
        text += fmt::format("{}  {:7}  {}\n", time_text(event.time), label_of(event),
                            printable(event.message));
        if (!event.remedy.empty()) text += fmt::format("{:30}{}\n", "", printable(event.remedy));
    }
    return text;
}

std::string history_section(const std::vector<RunGroup>& groups) {
    if (groups.empty()) return "No runs have been recorded yet; watch and fix record them.\n";
    std::string text;
    for (auto first = groups.begin(); first != groups.end();) {
        const auto last = std::find_if(first, groups.end(), [&](const RunGroup& group) {
            return group.title() != first->title();
        });
        text += (text.empty() ? "" : "\n") + history_table({first, last});
        first = last;
    }
    return text;
}

}  // namespace retime::report
