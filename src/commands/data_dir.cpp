#include "retime/commands/data_dir.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/doctor/diagnosis.hpp"
#include "retime/os/identity.hpp"
#include "retime/os/lock.hpp"
#include "retime/plan/first_limits.hpp"
#include "retime/plan/recording.hpp"

namespace retime::commands {
namespace {

// So that a command beside the watcher is not turned away by one of its ordinary passes.
constexpr Seconds time_for_lock{5};

os::Descriptor enter(const os::Path& data_dir, Access access, os::Clock& clock) {
    if (!os::status_of(data_dir)) {
        throw Error(Failure::no_data,
                    fmt::format("BOINC's data folder, {}, has gone", data_dir.native()),
                    "check that its disk is mounted, or name BOINC's data folder with --data-dir");
    }
    os::act_as_owner_of(data_dir);
    if (access == Access::read_only) return {};
    if (!os::acts_as_owner_of(data_dir)) {
        throw Error(Failure::permission,
                    fmt::format("{} belongs to another user", data_dir.native()),
                    "run it with sudo");
    }
    std::optional<os::Descriptor> lock;
    const auto has_lock = [&] {
        lock = os::lock_folder(data_dir);
        return lock.has_value();
    };
    clock.wait_until(has_lock, time_for_lock, Seconds{0.1});
    if (!lock) {
        throw Error(Failure::deferred,
                    fmt::format("another run holds the lock on {}, so nothing was changed",
                                data_dir.native()),
                    "that is the watcher or another boinc-retime at work. Try again in a minute");
    }
    return std::move(*lock);
}

// Anyone may read the state file. Without the rest, a healthy host can look sick, and the reverse.
void require_rights(const os::Path& data_dir, const store::Store& store,
                    const client::ClientState& state) {
    if (os::acts_as_owner_of(data_dir) || (!store.is_hidden() && !state.rpc_failure)) return;
    throw Error(Failure::permission,
                fmt::format("you may not read all of {}, so there is no telling how things stand",
                            data_dir.native()),
                "run it with sudo");
}

// It must outlast two rounds of probing. An odd length keeps it from passing for a user's snooze.
Seconds longest_pause(const Options& options) {
    return Seconds{257} + 4 * options.speeds.probe_timeout;
}

Finding unfinished_run(const Journal& journal) {
    if (journal.is_waiting) {
        return {FindingCode::run_unfinished, Severity::warning,
                "the watcher is keeping some tasks from starting until it can restart BOINC. They "
                "are safe",
                "nothing to do while the watcher runs. Otherwise let them start with: sudo "
                "boinc-retime fix"};
    }
    return {FindingCode::run_unfinished, Severity::warning,
            "boinc-retime is restarting or pausing BOINC, or was killed while it did. Tasks may be "
            "paused, but are not lost",
            "if this is still so in a few minutes, run: sudo boinc-retime fix"};
}

}  // namespace

Access access_for(const Options& options) {
    return options.dry_run ? Access::read_only : Access::read_write;
}

DataDir::DataDir(const Context& seams, const Options& chosen, Access access)
    : context(seams),
      options(chosen),
      access_(access),
      lock_(enter(context.client.data_dir(), access, context.clock)),
      entered_(context.clock.now()),
      store(context.client.data_dir(), access),
      speeds(context.prober, &store, context.clock, options.speeds.given, context.measured),
      executor(is_dry_run() ? restart::dry_run_executor()
                            : restart::real_executor(context.client, store, context.clock,
                                                     context.events, longest_pause(options))) {
    if (const auto journal = is_dry_run() ? store.open_journal() : std::nullopt) {
        findings.push_back(unfinished_run(*journal));
    }
}

client::ClientState DataDir::read() {
    client::ClientState state = client::read_state(context.client);
    if (options.needs_all_the_facts) require_rights(context.client.data_dir(), store, state);
    Host& host = state.files.host;
    client_is_running_ = state.process.has_value();
    client_started_ = state.process ? state.process->started : context.clock.now();
    add_findings(findings, state.files.findings);
    if (options.matches_settings) add_findings(findings, unmatched_settings(options, host));
    if (auto finding = store.check_suspensions(host)) add_finding(findings, std::move(*finding));
    add_records(host, state.reported);
    fresh_runs_.merge(
        doctor::record_unseen_failures(state.files, state.reported, context.clock.now()));

    if (const Journal* journal = executor->journal()) {
        const std::vector<TaskId>& ours = journal->suspended_by_us;
        for (Project& project : host.projects) {
            for (Task& task : project.tasks) {
                task.suspended = task.suspended &&
                                 !std::ranges::binary_search(ours, TaskId{project.url, task.name});
            }
        }
    }
    return state;
}

client::ClientState DataDir::recover_and_read(bool keep_hold) {
    executor->recover(keep_hold);
    client::ClientState state = read();
    if (!keep_hold) require_known_cards(options.speeds, state.host().cards);
    return state;
}

void DataDir::add_records(Host& host, const std::map<TaskId, TaskEnd>& reported) {
    for (Project& project : host.projects) project.runs = store.runs_of(project.url);
    CheckpointRecords checkpoints = store.checkpoints();
    fresh_checkpoints_.reset();
    if (plan::learn_checkpoints(host, checkpoints)) fresh_checkpoints_ = std::move(checkpoints);

    fresh_runs_.clear();
    for (Project& project : host.projects) {
        for (TaskRun& run : plan::record_runs(project, host.cards, reported, client_started_,
                                              context.clock.now())) {
            if (run.outcome == TaskOutcome::timed_out && run.seen >= entered_ &&
                !options.policy.for_project(project).ignore) {
                aborted_meanwhile_.insert(run.task);
            }
            fresh_runs_.emplace(project.url, std::move(run));
        }
    }
    note_saved_tasks(host);
}

// Gives each new run the limit that it came with, and looks for tasks that have outlived theirs.
void DataDir::note_saved_tasks(Host& host) {
    // It is as long as the queue, and most passes of a watcher have no need of it.
    std::optional<EditHistory> loaded;
    const auto edit_history = [&]() -> const EditHistory& {
        return loaded ? *loaded : loaded.emplace(store.edit_history());
    };
    maybe_new_saved_.clear();
    for (auto& entry : fresh_runs_) {
        const std::string& url = entry.first;
        TaskRun& run = entry.second;
        if (run.was_saved())
            maybe_new_saved_.push_back({url, run.task, run.elapsed, run.first_limit});
        if (run.outcome != TaskOutcome::running || run.first_limit > Seconds{}) continue;
        with_task(host, {url, run.task}, [&](const Project& project, const Task& task) {
            if (!task.progress) return;
            run.first_limit =
                std::min(plan::first_limit_of(project, task, edit_history()), run.limit);
        });
    }

    // Under a schedule, most tasks start and end between two runs.
    const WallTime since = store.last_success().value_or(WallTime{}) - Seconds{1};
    for (const Project& project : host.projects) {
        for (const LoggedJob& job : project.recent_jobs) {
            if (job.finished < since) continue;
            const auto run = std::ranges::find(project.runs, job.task, &TaskRun::task);
            if (run != project.runs.end() && run->first_limit > Seconds{}) continue;
            if (const auto saved = plan::as_saved(project, job, edit_history())) {
                maybe_new_saved_.push_back(*saved);
            }
        }
    }
}

std::size_t DataDir::saved_count() {
    keep_saved_tasks();
    return store.saved_count();
}

void DataDir::keep_saved_tasks() {
    std::ranges::move(store.count_as_saved(maybe_new_saved_), std::back_inserter(saved_));
}

void DataDir::keep_records() {
    if (const auto failure = failure_of([&] {
            keep_saved_tasks();  // first, as a run whose end is on record is not looked at again
            store.keep_runs(fresh_runs_, plan::runs_kept);
            if (fresh_checkpoints_) store.replace_checkpoints(*fresh_checkpoints_);
        })) {
        add_finding(findings, {FindingCode::runs_not_recorded, Severity::warning, failure->what(),
                               failure->remedy()});
    }
}

void DataDir::record_success(const store::Checker& checker) {
    if (const auto failure = failure_of([&] {
            store.record_success(context.clock.now());
            store.set_checker(checker);
        })) {
        add_finding(findings, {FindingCode::success_not_recorded, Severity::warning,
                               failure->what(), failure->remedy()});
    }
}

void DataDir::report_to(report::Report& report) const {
    const restart::Effects& effects = executor->effects();
    report.client_was_running = report.client_was_running || client_is_running_;
    report.changed = report.changed || effects.edited || effects.config_changed;
    report.edited = report.edited || effects.edited;
    report.restarted = report.restarted || effects.restarted;
    report.saved = saved_;
    Findings all = store.findings();
    for (const Findings* more : {&findings, &effects.findings, &std::as_const(report.findings)}) {
        add_findings(all, *more);
    }
    report.findings = std::move(all);
}

report::Report run_in_data_dir(const Context& context, const Options& options, Access access,
                               const std::function<void(DataDir&, report::Report&)>& work) {
    report::Report report{.data_dir = context.client.data_dir(),
                          .dry_run = options.dry_run,
                          .min_headroom = options.policy.min_headroom};
    std::optional<DataDir> dir;
    report.error = failure_of([&] { dir.emplace(context, options, access); });
    if (!dir) return report;
    report.error = dir->executor->then_finish([&] { work(*dir, report); });
    dir->report_to(report);
    return report;
}

void require_known_cards(const SpeedOptions& speeds, const std::vector<Card>& cards) {
    for (const auto& given : speeds.given) {
        if (speeds.configured.contains(given.first)) continue;
        if (std::ranges::count(cards, given.first, &Card::id) > 0) continue;
        throw Error(
            Failure::usage,
            fmt::format("--speed names {}, but BOINC has no such card", to_string(given.first)),
            "nothing was changed. `sudo boinc-retime status` lists the cards");
    }
}

// One file may serve a whole fleet, and a card may die, so neither is a reason to protect nothing.
Findings unmatched_settings(const Options& options, const Host& host) {
    Findings findings;
    for (const plan::Policy& policy : options.policy.projects) {
        if (std::ranges::any_of(host.projects, [&](const Project& project) {
                return &options.policy.for_project(project) == &policy;
            })) {
            continue;
        }
        findings.push_back(
            {FindingCode::setting_unmatched, Severity::warning,
             fmt::format("[project {}] matches no attached project, so it has no effect",
                         policy.project),
             "`boinc-retime config` lists the projects; give each one section, by its name or "
             "URL"});
    }
    for (const CardId card : options.speeds.configured) {
        if (std::ranges::count(host.cards, card, &Card::id) > 0) continue;
        findings.push_back(
            {FindingCode::setting_unmatched, Severity::warning,
             fmt::format("a speed is set for {}, but BOINC has no such card, so it has no effect",
                         to_string(card)),
             "cards may have changed numbers, so compare the speeds in `boinc-retime config` with "
             "the cards in `sudo boinc-retime status`"});
    }
    return findings;
}

}  // namespace retime::commands
