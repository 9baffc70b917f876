// Pausing and stopping the client, and editing its files.
#include "restart.hpp"

#include <algorithm>

#include "resume_on_gpus.hpp"
#include "retime/plan/resume_order.hpp"

namespace retime::restart {
namespace {

using client::ActiveTask;
using client::ClientState;

// The client kills an app that has not quit after 60 s.
constexpr Seconds time_for_gpu_apps{70};
constexpr Seconds time_for_cpu_apps{3};

// The cards are idle meanwhile. A rescue cannot come back later, so it waits longer.
constexpr Seconds time_for_server{60};
constexpr Seconds time_for_server_in_a_rescue{180};
constexpr Seconds time_to_quit{15};

bool are_alike(const std::vector<Snooze>& some, const std::vector<Snooze>& others) {
    return std::ranges::equal(some, others, [](const Snooze& one, const Snooze& other) {
        return one.activity == other.activity && one.mode == other.mode &&
               abs(one.until - other.until) < Seconds{5};
    });
}

Finding reply_cut_off() {
    return {FindingCode::reply_cut_off, Severity::warning,
            "to save a task, BOINC was restarted while it waited for a project's reply. Any new "
            "tasks in that reply never arrived; no work had been done on them",
            "none is needed. The project sends them again, to this computer or to another"};
}

}  // namespace

void Restart::record(const std::function<void(Journal&)>& change) {
    Journal next = open_->journal;
    change(next);
    store_.write_journal(next);
    open_->journal = std::move(next);
}

// Into the journal first: a suspension that is not there would pass for the user's own.
void Restart::record_suspensions(const std::vector<TaskId>& tasks,
                                 const std::vector<HeldProject>& projects) {
    std::set<TaskId> all(open_->journal.suspended_by_us.begin(),
                         open_->journal.suspended_by_us.end());
    all.insert(tasks.begin(), tasks.end());
    if (all.size() == open_->journal.suspended_by_us.size() && projects.empty()) return;
    record([&](Journal& journal) {
        journal.suspended_by_us.assign(all.begin(), all.end());
        journal.held_projects.insert(journal.held_projects.end(), projects.begin(), projects.end());
    });
}

void Restart::suspend(const std::vector<TaskId>& tasks) {
    record_suspensions(tasks);
    for (const TaskId& task : tasks) client_.suspend(task);
}

void Restart::begin(const ClientState& state) {
    clock_.throw_if_interrupted();
    if (open_ && open_->journal.client != state.process->id) finish();
    if (!open_) open_ = {{.client = state.process->id}};
}

void Restart::pause_gpu(const ClientState& state, const Journal& way_back) {
    pause(state, way_back, false);
}

Restart::CpuApps Restart::pause(const ClientState& state, const Journal& way_back,
                                bool is_for_stop) {
    events_.step("Pausing the tasks");
    begin(state);
    if (open_->last_seen.empty()) open_->last_seen = state.active;
    const CpuApps cpu_apps = is_for_stop ? cpu_apps_in_a_pause(state.host()) : CpuApps::none;
    const bool pauses_cpus = cpu_apps == CpuApps::exit;
    const std::vector<Snooze> snoozes = run_modes().snoozes();
    record([&](Journal& journal) {
        journal.service = way_back.service;
        journal.start_delay = way_back.start_delay;
        journal.resume_order = way_back.resume_order;
        journal.snoozes = snoozes;
        journal.is_waiting = false;
        if (journal.paused_until == WallTime{})
            journal.paused_until = clock_.now() + longest_pause_;
    });
    // The user may have snoozed while that was written.
    const RunModes modes = run_modes();
    if (!are_alike(modes.snoozes(), snoozes)) {
        record([&](Journal& journal) { journal.snoozes = modes.snoozes(); });
    }
    if (is_for_stop) modes.pause(Activity::network);
    modes.pause(Activity::gpu);
    if (pauses_cpus) modes.pause(Activity::tasks);
    // The client's sleep is then certain, and the GPU apps can leave during it. A user's own
    // command might not give them the time.
    if (cpu_apps == CpuApps::stay && way_back.service.kind != ServiceKind::commands)
        return cpu_apps;

    std::set<TaskId> on_gpus;
    for (const ActiveTask& task : state.active) {
        if (client::runs_on_gpu(state.host(), task.id)) on_gpus.insert(task.id);
    }
    const auto have_left = [&](bool cpu_tasks_too) {
        return std::ranges::none_of(client_.active_tasks(), [&](const ActiveTask& task) {
            const bool lingers = on_gpus.contains(task.id) ? task.busy || task.in_memory
                                                           : cpu_tasks_too && task.busy;
            return lingers && !task.has_exited;
        });
    };
    clock_.wait_until([&] { return have_left(false); }, time_for_gpu_apps, Seconds{0.02});
    if (pauses_cpus) {
        clock_.wait_until([&] { return have_left(true); }, time_for_cpu_apps, Seconds{0.02});
    }
    return cpu_apps;
}

// The client sleeps six seconds on its way out if any app is left. But one that a pause left in
// memory would not hear the quit, which would then take a minute.
Restart::CpuApps Restart::cpu_apps_in_a_pause(const Host& host) {
    std::vector<ActiveTask> busy = client_.active_tasks();
    std::erase_if(busy, [&](const ActiveTask& task) {
        return !task.busy || client::runs_on_gpu(host, task.id);
    });
    // The earlier reading counts too, as a slot's file is empty while the client rewrites it.
    const auto has_checkpointed = [&](const ActiveTask& active) {
        Seconds saved = active.saved;
        with_task(host, active.id, [&](const Project&, const Task& task) {
            if (task.progress) saved = std::max(saved, task.progress->saved);
        });
        return saved > Seconds{0};
    };
    if (busy.empty()) return CpuApps::none;
    const bool exit =
        std::ranges::all_of(busy, has_checkpointed) && !client_.leaves_apps_in_memory();
    return exit ? CpuApps::exit : CpuApps::stay;
}

// A request may have begun before the network was paused, and a user's "update" overrides that
// pause. Returns whether none is under way now.
bool Restart::wait_for_server(Seconds deadline) {
    while (client_.is_calling_server()) {
        events_.step("Waiting for a project's reply");
        // While its network is paused, the client does not read a reply.
        run_modes().end_pause(Activity::network);
        if (!clock_.wait_until([&] { return !client_.is_calling_server(); },
                               deadline - clock_.monotonic(), Seconds{0.1})) {
            return false;
        }
        run_modes().pause(Activity::network);
    }
    return true;
}

void Restart::stop_and_edit(ClientState state, const Journal& way_back,
                            const plan::Decision& decision, const MakeEdits& make_edits) {
    const Seconds begun = clock_.monotonic();
    const bool cpus_work_on = pause(state, way_back, true) == CpuApps::stay;
    state = {};  // as large as the files that are about to be read
    events_.step("Stopping the client");
    client_.prepare_stop(open_->journal.service);

    const bool is_rescue = decision.at_stake > Seconds{};
    Seconds deadline = clock_.monotonic() +
                       (is_rescue && !cpus_work_on ? time_for_server_in_a_rescue : time_for_server);
    if (cpus_work_on) {
        deadline = std::min(deadline, begun - time_to_quit + decision.first_abort_on_cpu);
    }
    const auto hear_the_server_out = [&] {
        const bool has_ended = wait_for_server(deadline);
        if (has_ended || is_rescue) return has_ended;
        throw Error(Failure::deferred,
                    "the client is waiting for a project's reply, and a restart now would lose "
                    "the tasks in it",
                    "nothing was changed. Run this again in a few minutes");
    };
    hear_the_server_out();
    clock_.throw_if_interrupted();
    record([](Journal& journal) { journal.state = RestartState::stopping; });
    // Writing that took time, so this is asked again, as late as can be.
    const bool has_ended = hear_the_server_out();
    stop();
    if (!has_ended) note(reply_cut_off());
    edit_stopped_client(make_edits);
}

void Restart::stop() {
    for (auto snoozes = run_modes().snoozes(); !are_alike(snoozes, open_->journal.snoozes);
         snoozes = run_modes().snoozes()) {
        record([&](Journal& journal) { journal.snoozes = snoozes; });
    }
    // A stop that has been asked for cannot be called off, only seen through.
    const os::DeferSignals defer_signals;
    client_.stop(open_->journal.service);
}

void Restart::edit_stopped_client(const MakeEdits& make_edits) {
    events_.step("Editing the state file");
    const os::Descriptor lock = client_.lock_files();
    boinc::DataDirFiles files = client_.read_files(false);
    if (!files.would_discard.empty()) {
        throw Error(Failure::left_stopped,
                    "BOINC was left stopped, because at its next start it would discard " +
                        files.would_discard.front(),
                    "put back what is missing, then run this again");
    }
    client::add_live_progress(files.host, open_->last_seen);
    const EditHistory history = store_.edit_history(Field::flops);
    std::vector<Change> vital;
    plan::keep_started_tasks_alive(files.host, history, vital);
    open_->start_would_end_a_task = !vital.empty();

    boinc::Edits edits = make_edits(files);
    // A task that comes to a card must wait its turn like those that were there.
    apply_moves(files.host, edits.moves);
    plan::keep_started_tasks_alive(files.host, history, edits.changes);
    hold_until_resumed(files.host, edits);
    write(files, edits);
    open_->expected = {std::move(files.host), std::move(edits)};
}

void Restart::hold_until_resumed(const Host& host, boinc::Edits& edits) {
    const Journal& journal = open_->journal;
    std::vector<TaskId> tasks = tasks_to_suspend(host, journal);
    std::vector<HeldProject> projects = plan::hold_by_project(host, journal.resume_order, tasks);
    std::erase_if(projects, [&](const HeldProject& project) {
        return std::ranges::count(journal.held_projects, project.url, &HeldProject::url) > 0;
    });
    record_suspensions(tasks, projects);
    edits.suspend.insert(journal.suspended_by_us.begin(), journal.suspended_by_us.end());

    HeadStart start = head_start(journal);
    const auto stage = [&] { client_.stage_config({start.rules.begin(), start.rules.end()}); };
    if (!start.rules.empty() && failure_of(stage)) start = {};
    open_->staged_rules = std::move(start.rules);
    for (const HeldProject& project : journal.held_projects) {
        if (!start.projects.contains(project.url)) edits.suspend_projects.insert(project.url);
    }
}

void Restart::write(const boinc::DataDirFiles& files, const boinc::Edits& edits) {
    const auto keep_originals = [&](const std::vector<client::Original>& originals) {
        if (!edits.has_lasting_effect()) return;
        const WallTime now = clock_.now();
        for (const auto& [label, text] : originals) store_.back_up(label, text, now);
        store_.replace_edit_history(
            store_.edit_history().after(values_of(files.host.projects), edits.changes, now));
    };
    const auto note_edit = [&] {
        if (!edits.has_lasting_effect()) return;
        effects_.edited = true;
        effects_.changes = edits.changes;
    };
    client_.write_edits(files, edits, {keep_originals, note_edit});
}

void Restart::edit(const boinc::DataDirFiles& files, const boinc::Edits& edits) {
    {
        // Reading again is not needed: a file that has changed since is refused.
        const os::Descriptor lock = client_.lock_files();
        write(files, edits);
    }
    // One that has waited for the lock reads the new file, but one that takes no lock may not have.
    if (!client_.process()) return;
    throw Error(Failure::deferred,
                "someone else started BOINC just as the edit was made. Every task is there, but "
                "perhaps with its old limit",
                "run this again");
}

void Restart::begin_rereading(const ClientState& state) {
    if (state.rpc_failure) throw Error{*state.rpc_failure};
    if (!state.files.would_discard.empty()) {
        throw Error(Failure::unavailable,
                    "nothing was changed, because BOINC would have to read its files again, and "
                    "might then discard " +
                        state.files.would_discard.front(),
                    "put back what is missing, then run this again");
    }
    // Under the journal, as a copy takes the file's place for a moment.
    begin(state);
    record([](Journal&) {});
}

void Restart::read_config(const ClientState& state, const std::vector<ExcludeGpu>& rules) {
    finish();
    begin_rereading(state);
    const os::DeferSignals defer_signals;
    client_.read_config({rules});
    store_.close_journal(std::nullopt);  // `finish` would take the rules away again
    open_.reset();
}

void Restart::write_config(const ClientState& state, const std::string& text) {
    const auto write_file = [&] {
        const auto back_up = [&](const std::vector<client::Original>& originals) {
            for (const auto& [label, old] : originals) store_.back_up(label, old, clock_.now());
        };
        client_.write_config(text, {back_up, [&] { effects_.config_changed = true; }});
    };
    if (!state.process) return write_file();
    begin_rereading(state);
    const os::DeferSignals defer_signals;
    // The client first: the next run goes by the file, and so repeats what we leave half done.
    client_.read_config({.text = text});
    try {
        write_file();
    } catch (const Error&) {
        client_.read_config({});
        throw;
    }
}

}  // namespace retime::restart
