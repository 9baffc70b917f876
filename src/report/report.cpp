#include "retime/report/report.hpp"

#include <algorithm>
#include <set>

namespace retime::report {
namespace {

// A deferral passes by itself, so any failure is worse, whatever their exit codes.
int badness_of(const Report& report) {
    if (!report.error) return 0;
    const Failure failure = report.error->failure();
    return failure == Failure::deferred ? 1 : static_cast<int>(failure);
}

template <class Item>
void append(std::vector<Item>& to, const std::vector<Item>& more) {
    to.insert(to.end(), more.begin(), more.end());
}

// The host is as well protected as its least protected client.
void sum_up_protection(std::span<const Report> reports, Report& sum) {
    RestartStats stats;
    for (const Report& report : reports) {
        if (!report.protection) return sum.protection.reset();
        if (!sum.protection || sum.protection->is_protected()) sum.protection = report.protection;
        stats.restarts += report.restart_stats.value_or(RestartStats{}).restarts;
        stats.tasks_saved += report.restart_stats.value_or(RestartStats{}).tasks_saved;
    }
    const auto has_stats = [](const Report& report) { return report.restart_stats.has_value(); };
    if (std::ranges::all_of(reports, has_stats)) sum.restart_stats = stats;
}

// To a script, a host is the same thing before `split` and after it.
void add_split_host(std::span<const Report> reports, Report& sum) {
    const Report& main = reports.front();
    if (main.parts.size() < reports.size()) return;
    sum.data_dir = main.data_dir;
    sum.parts = main.parts;
    for (const Report& report : reports) {
        append(sum.plan.apps, report.plan.apps);
        append(sum.history, report.history);
        append(sum.compat, report.compat);
        for (const Device& device : report.devices) {
            const auto same = std::ranges::find(sum.devices, device.id, &Device::id);
            if (same != sum.devices.end() && device.use == CardUse::used) *same = device;
        }
    }
}

}  // namespace

Findings Report::all_findings() const {
    Findings all = plan.findings;
    all.insert(all.end(), findings.begin(), findings.end());
    if (error && error->finding()) {
        all.push_back({*error->finding(), Severity::error, error->what(), error->remedy()});
    }
    return all;
}

bool Report::is_in_hand() const {
    return protection && protection->watcher_running && protection->is_protected();
}

bool Report::would_change() const {
    const auto is_edit = [](const RuleLine& line) { return line.action != RuleAction::propose; };
    return dry_run && (plan.has_edits() || has_steps_left || std::ranges::any_of(rules, is_edit) ||
                       std::ranges::any_of(steps, &SetupStep::is_planned));
}

Report summary_of(std::span<const Report> reports) {
    Report sum{.command = reports.front().command, .dry_run = reports.front().dry_run};
    for (const Report& report : reports) {
        sum.client_was_running = sum.client_was_running || report.client_was_running;
        sum.changed = sum.changed || report.changed;
        sum.restarted = sum.restarted || report.restarted;
        if (sum.devices.empty()) sum.devices = report.devices;
        append(sum.plan.changes, report.plan.changes);
        append(sum.plan.moves, report.plan.moves);
        append(sum.rules, report.rules);
        append(sum.steps, report.steps);
        append(sum.plan.risks, report.plan.risks);
        append(sum.plan.running, report.plan.running);
        append(sum.events, report.events);
        append(sum.findings, report.all_findings());
        if (const auto& due = report.next_run_within) {
            sum.next_run_within = std::min(*due, sum.next_run_within.value_or(*due));
        }
    }
    std::ranges::stable_sort(sum.events, {}, &Event::time);
    sum_up_protection(reports, sum);
    add_split_host(reports, sum);
    if (const Report& worst = *std::ranges::max_element(reports, {}, badness_of); worst.error) {
        const std::string place = worst.data_dir.empty() ? "" : worst.data_dir + ": ";
        sum.error =
            Error(worst.error->failure(), place + worst.error->what(), worst.error->remedy());
    }
    return sum;
}

std::optional<Report> as_one_host(std::span<const Report> reports) {
    const Report& main = reports.front();
    if (main.command != "status" && main.command != "setup") return std::nullopt;
    Report host = summary_of(reports);
    if (host.parts.empty() || !host.protection) return std::nullopt;
    host.verbose = main.verbose;
    host.min_headroom = main.min_headroom;
    host.client_was_running = main.client_was_running;
    std::set<std::string> said;
    std::erase_if(host.findings,
                  [&](const Finding& finding) { return !said.insert(finding.message).second; });
    return host;
}

}  // namespace retime::report
