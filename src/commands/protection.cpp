#include "retime/commands/protection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "retime/plan/first_limits.hpp"

namespace retime::commands {
namespace {

using report::Protection;
using store::Checker;

// A watcher makes a pass every two minutes, but a restart can hold one up for several.
constexpr Seconds longest_silence = std::chrono::minutes{5};
constexpr Seconds longest_silence_in_a_restart = std::chrono::minutes{15};

// A run waits ten minutes for checkpoints, and its success is stored to within ten.
constexpr Seconds schedule_slack = std::chrono::minutes{20};

// Runs that follow each other faster than this are someone's typing.
constexpr Seconds shortest_period{30};

constexpr Seconds lost_task_counts_for = std::chrono::hours{24};

const std::string start_the_watcher = "To start the watcher, run: sudo boinc-retime setup";

// Only the watcher can meet these, as they come of its own settings and surroundings.
constexpr FindingCode watchers_own[] = {FindingCode::notify_failed, FindingCode::restart_blocked,
                                        FindingCode::check_failed};

// In a few words, why this finding leaves the host unprotected; empty if it does not.
std::string_view reason_in(const Finding& finding) {
    using enum FindingCode;
    if (finding.code == client_unreachable) return "BOINC does not answer";
    if (prevents_a_restart(finding)) return "BOINC cannot be restarted safely";
    switch (finding.code) {
        case watcher_stopped: return "the watcher has stopped";
        case watcher_blocked: return "the watcher is blocked";
        case schedule_late: return "the scheduled fix is not working";
        case schedule_too_slow: return "fix runs too seldom";
        case card_failing:
        case no_kernel_image:
            return finding.severity == Severity::error ? "a card is failing its tasks" : "";
        default: return "";
    }
}

// What kept the last unattended run from its work.
std::optional<Event> last_obstacle(store::Store& store) {
    for (const auto& [key, event] : store.standing_events()) {
        if (event.kind == EventKind::failure) return event;
        if (event.kind == EventKind::waiting && event.severity == Severity::error) return event;
    }
    return std::nullopt;
}

void check_watcher(DataDir& dir, const os::Heartbeat& watcher) {
    const Seconds silence = dir.context.clock.now() - watcher.time;
    const bool is_restarting = dir.store.open_journal().has_value();
    if (const auto obstacle = last_obstacle(dir.store)) {
        dir.findings.push_back({FindingCode::watcher_blocked, obstacle->severity,
                                "the watcher cannot protect the tasks: " + obstacle->message,
                                obstacle->remedy.empty()
                                    ? "to restart BOINC whatever work that discards, run: sudo "
                                      "boinc-retime fix --max-loss 1000000"
                                    : obstacle->remedy});
    } else if (watcher.time != WallTime{} &&
               silence > (is_restarting ? longest_silence_in_a_restart : longest_silence)) {
        dir.findings.push_back(
            {FindingCode::watcher_blocked, Severity::error,
             fmt::format("the watcher, process {}, has not finished a check for {}, so a task "
                         "could run out of time unseen",
                         watcher.pid, duration_text(silence)),
             "unless another boinc-retime command is still at work, run: sudo systemctl restart "
             "boinc-retime-watch"});
    } else if (is_restarting) {
        // It has a restart under way or in view, or else finishes that of a run that died.
        std::erase_if(dir.findings, [](const Finding& finding) {
            return finding.code == FindingCode::client_unreachable &&
                   finding.severity == Severity::info;
        });
        for (Finding& finding : dir.findings) {
            if (finding.code == FindingCode::run_unfinished) finding.severity = Severity::info;
        }
    }
}

void take_watchers_findings(DataDir& dir) {
    // It may have a stop-command that we lack.
    std::erase_if(dir.findings, [](const Finding& finding) {
        return finding.code == FindingCode::restart_blocked && finding.subject == "client";
    });
    for (const auto& [key, event] : dir.store.standing_events()) {
        for (const FindingCode code : watchers_own) {
            if (event.kind == EventKind::finding && event.code == to_string(code) &&
                std::ranges::count(dir.findings, code, &Finding::code) == 0) {
                dir.findings.push_back({code, event.severity, event.message, event.remedy});
            }
        }
    }
}

void check_schedule(DataDir& dir, Seconds period) {
    const WallTime now = dir.context.clock.now();
    const auto obstacle = last_obstacle(dir.store);
    const Seconds silence = now - dir.store.last_success().value_or(now);
    if (obstacle && obstacle->severity == Severity::error) {
        dir.findings.push_back({FindingCode::schedule_late, Severity::error,
                                "the last scheduled fix failed: " + obstacle->message,
                                obstacle->remedy});
    } else if (silence > period + schedule_slack) {
        dir.findings.push_back(
            {FindingCode::schedule_late, Severity::warning,
             fmt::format("fix should run every {}, but last succeeded {} ago, so new tasks are "
                         "not protected",
                         duration_text(period), duration_text(silence)),
             "check its timer or cron job, or use the watcher. " + start_the_watcher});
    }
}

// A task that we were following, and that ran out of time with no restart since to mend the cause.
const TaskRun* lost_task(DataDir& dir, const Host& host) {
    const WallTime since = std::max(dir.context.clock.now() - lost_task_counts_for,
                                    dir.store.last_restart().value_or(WallTime{}));
    for (const Project& project : host.projects) {
        if (dir.options.policy.for_project(project).ignore) continue;
        for (const TaskRun& run : project.runs) {
            if (run.outcome == TaskOutcome::timed_out && run.seen > since) return &run;
        }
    }
    return nullptr;
}

// Of several reasons, it gives the one to mend first: a watcher is blocked by what the others name.
void give_reason(DataDir& dir, const Host& host, const report::Report& report,
                 Protection& protection) {
    const auto give = [&](std::string_view reason, const std::string& remedy = {}) {
        if (!protection.reason.empty() || reason.empty()) return;
        protection.reason = reason;
        protection.remedy = remedy;
    };
    if (!protection.is_known) {
        give("the records cannot be read", dir.store.findings().front().remedy);
    }
    for (const Finding& finding : report.all_findings()) give(reason_in(finding));
    for (const Finding& finding : dir.findings) give(reason_in(finding));
    if (!protection.watcher_running && !protection.schedule) {
        give("no watcher is running", start_the_watcher);
    }
    if (protection.watcher_is_starting) {
        give("the watcher has not finished its first check", "Ask again in a minute.");
    }
    if (const TaskRun* lost = lost_task(dir, host)) {
        give(lost->task + " ran out of time", "To see why, run: sudo boinc-retime log");
    }
}

}  // namespace

bool prevents_a_restart(const Finding& finding) {
    using enum FindingCode;
    return finding.code == client_unreachable || finding.code == abort_on_exit ||
           finding.code == restart_blocked || finding.code == tasks_would_be_discarded;
}

void check_protection(DataDir& dir, const Host& host, report::Report& report) {
    const std::vector<os::Heartbeat> watchers = os::heartbeats_on(dir.context.client.data_dir());
    const Checker checker = dir.store.checker();
    Protection protection{.is_known = !dir.store.is_hidden(), .watcher_running = !watchers.empty()};
    std::optional<WallTime> last_check = dir.store.last_success();

    if (protection.watcher_running) {
        const os::Heartbeat latest = std::ranges::max(watchers, {}, &os::Heartbeat::time);
        protection.watcher_is_starting = latest.time == WallTime{};
        if (!protection.watcher_is_starting) last_check = latest.time;
        if (!protection.watcher_is_starting && protection.is_known) take_watchers_findings(dir);
        check_watcher(dir, latest);
        if (auto finding = second_watcher(watchers)) dir.findings.push_back(std::move(*finding));
    } else if (checker.period > Seconds{}) {
        if (checker.kind == Checker::Kind::schedule) {
            protection.schedule = checker.period;
            check_schedule(dir, checker.period);
        }
        check_period(dir, host, checker.period);
    } else if (checker.kind != Checker::Kind::none) {
        dir.findings.push_back(
            {FindingCode::watcher_stopped, Severity::warning,
             fmt::format("the watcher {}, so new tasks are not protected",
                         checker.kind == Checker::Kind::watcher ? "has died" : "was stopped"),
             start_the_watcher});
    }
    if (last_check) {
        protection.since_check = std::max(dir.context.clock.now() - *last_check, Seconds{});
    }
    give_reason(dir, host, report, protection);
    report.protection = std::move(protection);
    report.restart_stats = restart_stats_of(dir);
}

std::optional<report::RestartStats> restart_stats_of(DataDir& dir) {
    if (dir.store.is_hidden()) return std::nullopt;
    return report::RestartStats{dir.store.restart_count(), dir.store.last_success(),
                                dir.saved_count()};
}

std::optional<Finding> second_watcher(const std::vector<os::Heartbeat>& watchers) {
    if (watchers.size() < 2) return std::nullopt;
    std::vector<std::string> pids;
    pids.reserve(watchers.size());
    for (const os::Heartbeat& watcher : watchers) pids.push_back(std::to_string(watcher.pid));
    return Finding{.code = FindingCode::second_watcher,
                   .message = fmt::format("{} watchers look after this client: processes {}. They "
                                          "take turns, but may not have the same settings",
                                          watchers.size(), listed(pids)),
                   .remedy =
                       "end all but one; `systemctl status boinc-retime-watch` shows which "
                       "is the service",
                   .subject = "watchers"};
}

void check_period(DataDir& dir, const Host& host, std::optional<Seconds> period) {
    if (period <= Seconds{}) return;
    const auto quickest =
        plan::quickest_abort(host, dir.speeds.of(host.cards), dir.store.edit_history(),
                             dir.options.policy, dir.context.clock.now());
    if (!quickest || quickest->limit >= period) return;
    dir.findings.push_back(
        {.code = FindingCode::schedule_too_slow,
         .message = fmt::format("runs of fix may be {} apart, but a new task like {} is aborted "
                                "after {}{}, so it can be lost between two runs",
                                duration_text(*period), quickest->task.name,
                                duration_text(quickest->limit),
                                quickest->card ? " on " + to_string(*quickest->card) : ""),
         .remedy = "use the watcher instead. " + start_the_watcher,
         .subject = "schedule"});
}

Checker checker_after_fix(DataDir& dir) {
    using enum Checker::Kind;
    const Checker known = dir.store.checker();
    if (!os::heartbeats_on(dir.context.client.data_dir()).empty()) return known;
    const Seconds horizon = dir.options.restart.horizon.value_or(Seconds{});
    // Whoever stopped the watcher and went over to a plain fix knows that it is not running.
    if (horizon <= Seconds{}) return known.kind == stopped_watcher ? Checker{} : known;

    const WallTime now = dir.context.clock.now();
    const bool is_second = known.kind == first_of_schedule &&
                           now - dir.store.last_success().value_or(now) >= shortest_period;
    return {known.kind == schedule || is_second ? schedule : first_of_schedule, horizon};
}

}  // namespace retime::commands
