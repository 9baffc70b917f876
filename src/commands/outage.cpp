// Taking the client down. restore.cpp puts it back.
#include "outage.hpp"

#include <algorithm>

#include "checkpoints.hpp"
#include "reseat.hpp"
#include "retime/client/reconfigure.hpp"
#include "retime/os/clock.hpp"
#include "retime/plan/planner.hpp"

namespace retime::commands {
namespace {

// The pause runs out by itself if we die. It must outlast two rounds of probing.
Seconds park_duration(const Options& options) {
    return Seconds{180} + 4 * options.probe_timeout;
}

// The client kills an app that has not quit after 60 s.
constexpr Seconds time_for_gpu_apps{70};
constexpr Seconds time_for_cpu_apps{3};

// The client may have read abort_jobs_on_exit from a file that has lost it since.
bool config_is_newer_than(const os::Process& client, const os::Path& folder) {
    const auto status = os::status_of(folder / "cc_config.xml");
    constexpr Seconds clock_slack{0.05};
    return !status || status->changed() > client.started() - clock_slack;
}

}  // namespace

Outage::Outage(Site& site, Journal journal)
    : site_(site),
      journal_(std::move(journal)),
      supervisor_(journal_.service, site.folder, site.options.supervisor) {}

void Outage::during(Site& site, View& view, Journal journal,
                    const std::function<void(Outage&)>& work) {
    os::throw_if_interrupted();
    Outage outage{site, {}};
    outage.proceed_with(std::move(journal));
    std::exception_ptr failure;
    try {
        work(outage);
    } catch (...) {
        failure = std::current_exception();
    }
    view.rpc.reset();
    outage.end();
    if (failure) std::rethrow_exception(failure);
    if (outage.edited_ && outage.shown_) {
        confirm(site, *outage.shown_, outage.before_, outage.edits_);
    }
}

void Outage::keep_waiting(View& view, const std::vector<TaskId>& tasks) {
    hold(tasks);
    for (const TaskId& task : tasks) view.rpc->suspend(task);
}

void Outage::proceed_with(Journal journal) {
    journal.paused_until = os::now() + park_duration(site_.options);
    journal.suspended_by_us = journal_.suspended_by_us;
    site_.store.write_journal(journal);
    journal_ = std::move(journal);
    supervisor_ = {journal_.service, site_.folder, site_.options.supervisor};
}

void Outage::park(View& view, bool everything) {
    site_.progress.show("Pausing the tasks");
    if (last_seen_.empty()) last_seen_ = view.active;
    client::Rpc& rpc = *view.rpc;
    std::set<TaskId> on_gpus;
    for (const client::ActiveTask& task : view.active) {
        if (runs_on_gpu(view.snapshot.host, task.id)) on_gpus.insert(task.id);
    }
    const bool pauses_cpus = everything && pause_would_empty_cpus(site_, view);
    const auto pause = [&](Activity activity) {
        rpc.set_mode(activity, RunMode::never,
                     std::max(journal_.paused_until - os::now(), Seconds{1}));
    };
    pause(Activity::gpu);
    if (pauses_cpus) pause(Activity::tasks);

    // The client would notice an exit only at its next poll, a second later.
    const bool pids_are_ours = view.client->shares_our_namespace("pid");
    const auto have_left = [&](bool cpu_tasks_too) {
        return std::ranges::none_of(rpc.active_tasks(), [&](const client::ActiveTask& task) {
            const bool lingers = on_gpus.contains(task.id) ? task.busy || task.in_memory
                                                           : cpu_tasks_too && task.busy;
            return lingers && (!pids_are_ours || os::Process::find(task.pid));
        });
    };
    os::wait_until([&] { return have_left(false); }, time_for_gpu_apps, Seconds{0.02});
    if (pauses_cpus) {
        os::wait_until([&] { return have_left(true); }, time_for_cpu_apps, Seconds{0.02});
    }
}

void Outage::stop(View& view) {
    site_.progress.show("Stopping the client");
    if (config_is_newer_than(*view.client, site_.folder)) {
        client::read_config(*view.rpc, *view.client, site_.folder, {});
    }
    supervisor_.write_stop_marker();
    os::throw_if_interrupted();
    journal_.state = RestartState::stopping;
    site_.store.write_journal(journal_);
    // A stop that has been asked for cannot be called off, only seen through.
    const os::DeferSignals defer_signals;
    supervisor_.stop(*view.client, *view.rpc);
}

void Outage::edit(const std::function<boinc::Edits(const boinc::DataDirFiles&)>& decide) {
    site_.progress.show("Editing the state file");
    const os::Descriptor lock = lock_out_clients(site_.folder);
    boinc::DataDirFiles snapshot = boinc::read_data_dir(site_.folder, false);
    if (!snapshot.would_discard.empty()) {
        throw Error(
            Failure::left_stopped,
            "the client was left stopped, as it would discard " + snapshot.would_discard.front(),
            "put back what is missing, then run this again");
    }
    site_.add_runs(snapshot.host, last_seen_);
    boinc::Edits edits = decide(snapshot);
    // A task that comes to a card must wait its turn like those that were there.
    apply_moves(snapshot.host, edits.moves);
    const EditHistory edit_history = site_.store.edit_history(Field::flops);
    std::vector<Change> vital;
    plan::keep_started_tasks_alive(snapshot.host, edit_history, vital);
    start_would_end_a_task_ = !vital.empty();
    plan::keep_started_tasks_alive(snapshot.host, edit_history, edits.changes);
    hold(tasks_to_hold(snapshot.host, journal_));
    edits.suspend.insert(journal_.suspended_by_us.begin(), journal_.suspended_by_us.end());
    commit(site_, snapshot, edits);
    edited_ = true;
    before_ = std::move(snapshot.host.projects);
    edits_ = std::move(edits);
    if (!edits_.changes.empty()) site_.report.plan.changes = edits_.changes;
}

// Into the journal first: a suspension that is not there would pass for the user's own.
void Outage::hold(const std::vector<TaskId>& tasks) {
    if (tasks.empty()) return;
    std::set<TaskId> suspended_by_us(journal_.suspended_by_us.begin(),
                                     journal_.suspended_by_us.end());
    suspended_by_us.insert(tasks.begin(), tasks.end());
    Journal next = journal_;
    next.suspended_by_us.assign(suspended_by_us.begin(), suspended_by_us.end());
    site_.store.write_journal(next);
    journal_ = std::move(next);
}

}  // namespace retime::commands
