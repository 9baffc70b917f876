// The fake client's process, from its start to its exit, and its state file.
#include "fake/boinc.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <cmath>

#include "retime/boinc/names.hpp"

namespace retime::fake {
namespace {

constexpr Seconds longest_wait_for_lock{10};
constexpr Seconds scheduling_period{60};

// A quit sleeps in steps of the first while any app is left, and kills them after the second.
constexpr Seconds exit_step{6};
constexpr Seconds longest_exit{60};

// The kernel syncs a rename by itself after this long.
constexpr Seconds time_to_sync{5};

}  // namespace

Project& project_at(Host& host, const std::string& url) {
    const auto project = std::ranges::find(host.projects, url, &Project::url);
    if (project == host.projects.end()) throw std::logic_error("no project is at " + url);
    return *project;
}

void set_exclusions(Host& host, const boinc::ClientConfig& config) {
    for (Project& project : host.projects) {
        project.exclusions.clear();
        for (const auto& exclusion : config.exclusions) {
            if (boinc::comparable_url(exclusion.url) == boinc::comparable_url(project.url)) {
                project.exclusions.push_back(exclusion.rule);
            }
        }
    }
}

FakeBoinc::FakeBoinc(FakeClock& clock, Host host, Settings chosen)
    : settings(std::move(chosen)),
      clock_(clock),
      cards_(host.cards),
      created_(clock.monotonic()),
      time_(created_) {
    for (Project& project : host.projects) {
        project.had_app_info = project.has_app_info;
        job_logs_[project.url].assign(project.recent_jobs.begin(), project.recent_jobs.end());
        project.recent_jobs.clear();
        install(project);
    }
    replace_state_file({std::move(host),
                        {{Activity::tasks, RunMode::automatic},
                         {Activity::gpu, RunMode::automatic},
                         {Activity::network, settings.first_network_mode}}});
    syncs_at_ = time_;
    clock_.clients_.push_back(this);
}

FakeBoinc::~FakeBoinc() {
    std::erase(clock_.clients_, this);
}

bool FakeBoinc::answers() const {
    return is_loaded() && process_->phase != Phase::exiting && settings.answers_rpc;
}

FakeBoinc::Process& FakeBoinc::running() {
    if (!answers()) throw Error(Failure::unavailable, "the client does not answer");
    return *process_;
}

void FakeBoinc::start() {
    if (process_) return;
    const int pid = ++last_pid_;
    process_ = {{pid, fmt::format("{}/{}", boot_, pid)}, time_, time_ + settings.time_to_start};
}

void FakeBoinc::quit() {
    running().phase = Phase::told_to_quit;
    poll_by(time_);
}

void FakeBoinc::crash() {
    if (!process_) return;
    for (Slot& slot : process_->slots) {
        if (slot.is_in_memory()) discard_unsaved_work(slot);
    }
    cut_off_call();
    process_.reset();
}

void FakeBoinc::reboot() {
    crash();
    ++boot_;
    lock_ = {};
    if (time_ < syncs_at_) saved_ = synced_;
    syncs_at_ = time_;
    for (auto& [id, record] : records_) {
        // Its work was in a container's memory.
        if (!record.end && record.job.checkpoints.on_stop == OnStop::loses_nothing) record.done = 0;
    }
}

void FakeBoinc::set_mode(Activity activity, RunMode mode, Seconds duration) {
    Process& process = running();
    if (duration > Seconds{0}) {
        process.timed_modes[activity] = {mode, time_ + duration};
    } else {
        process.timed_modes.erase(activity);
        process.modes[activity] = mode;
        process.must_save = true;
    }
    poll_by(time_);
}

client::ModeStatus FakeBoinc::mode(Activity activity) const {
    const RunMode permanent = (is_loaded() ? process_->modes : saved_->modes).at(activity);
    if (is_loaded()) {
        const auto timed = process_->timed_modes.find(activity);
        if (timed != process_->timed_modes.end() && timed->second.until > time_) {
            return {timed->second.mode, permanent, timed->second.until - time_};
        }
    }
    return {permanent, permanent};
}

void FakeBoinc::set_suspended(const TaskId& id, bool is_suspended) {
    with_task(running().host, id, [&](const Project&, Task& task) {
        task.suspended = is_suspended;
        note(fmt::format("task {} {} by user", id.name, is_suspended ? "suspended" : "resumed"));
        process_->must_save = true;
        reschedule();
    });
}

void FakeBoinc::set_project_suspended(const std::string& url, bool is_suspended) {
    for (Project& project : running().host.projects) {
        if (project.url != url) continue;
        project.suspended = is_suspended;
        note(is_suspended ? "project suspended by user" : "project resumed by user");
        process_->must_save = true;
        reschedule();
    }
}

void FakeBoinc::set_no_new_tasks(const std::string& url, bool is_set) {
    project_at(running().host, url).no_new_tasks = is_set;
    process_->must_save = true;
    reschedule();
}

void FakeBoinc::set_cards(std::vector<Card> cards) {
    cards_ = std::move(cards);
}

std::vector<Card> FakeBoinc::cards_under(const boinc::ClientConfig& config) const {
    std::vector<Card> cards = cards_;
    for (Card& card : cards) {
        if (config.ignored.contains(card.id)) card.use = CardUse::ignored;
    }
    return cards;
}

void FakeBoinc::read_config(const std::string& text) {
    Process& process = *process_;
    process.config = boinc::parse_client_config(text);
    set_exclusions(process.host, process.config);
    for (Project& project : process.host.projects) {
        const auto file =
            os::read_file(boinc::project_folder(data_dir(), project) / "app_config.xml",
                          boinc::largest_other_file);
        if (file) boinc::apply_app_config(file->text, project);
        process.must_save |= file.has_value();
    }
    for (const Project& project : process.host.projects) {
        for (std::size_t i = 0; i < project.versions.size(); ++i) {
            const AppVersion& version = project.versions[i];
            const Processor vendor = version.resources.vendor;
            // Nothing but a start ever takes this mark off.
            if (vendor && cards_allowed(process.host, project, version.app, *vendor).empty()) {
                process.stranded.emplace(project.url, i);
            }
        }
    }
    reschedule();
}

bool FakeBoinc::is_stranded(const TaskId& id) const {
    bool found = false;
    with_task(host(), id, [&](const Project&, const Task& task) {
        found = is_loaded() && process_->stranded.contains({id.project, task.version});
    });
    return found;
}

Tally FakeBoinc::tally() const {
    Tally tally = tally_;
    const auto cards = std::ranges::count(host().cards, CardUse::used, &Card::use);
    tally.idle = static_cast<double>(cards) * (time_ - created_) - tally.busy;
    return tally;
}

// The client polls once a second. Only the polls at which it has something to do are played.
void FakeBoinc::run_until(Seconds time) {
    while (process_ && process_->next_poll <= time) {
        run_apps(process_->next_poll);
        poll();
    }
    run_apps(time);
}

void FakeBoinc::poll_by(Seconds time) {
    const Seconds first = process_->started + settings.time_to_start;
    constexpr double rounding = 1e-6;
    const double polls = std::max(std::ceil((time - first).count() - rounding),
                                  std::floor((time_ - first).count() + rounding) + 1);
    process_->next_poll = std::min(process_->next_poll, first + Seconds{polls});
}

void FakeBoinc::reschedule() {
    process_->next_scheduling = time_;
    poll_by(time_);
}

void FakeBoinc::poll() {
    Process& process = *process_;
    process.next_poll = Seconds::max();
    if (process.phase == Phase::told_to_quit) return begin_exit();
    if (process.phase == Phase::exiting) return process_.reset();
    if (process.phase == Phase::starting) {
        if (settings.exits_at_start || time_ - process.started > longest_wait_for_lock) {
            return process_.reset();
        }
        if (is_locked()) return poll_by(time_);
        load();
        process.next_poll = Seconds::max();
    }

    heed_run_modes();
    poll_apps();
    if (process.call && process.call->ends <= time_ && !is_network_suspended()) finish_call();
    if (process.next_scheduling <= time_) {
        process.next_scheduling = time_ + scheduling_period;
        if (!process.tasks_are_paused) schedule();
        if (!process.call && !is_network_suspended()) call_a_server();
    }
    if (process.must_save) save();
    plan_next_poll();
}

void FakeBoinc::load() {
    Process& process = *process_;
    process.phase = Phase::running;
    process.host = saved_->host;
    process.host.cards = cards_under(boinc::parse_client_config(config_on_disk()));
    process.modes = saved_->modes;
    process.must_save = true;
    ++tally_.starts;
    note("Starting BOINC client");
    for (Project& project : process.host.projects) {
        if (!project.uses_dcf) project.dcf.value = 1;
        if (settings.state_file_is_damaged || settings.damaged_accounts.contains(project.url)) {
            tally_.dropped += static_cast<int>(project.tasks.size());
            project.tasks.clear();
            project.workunits.clear();
        }
        for (Task& task : project.tasks) {
            TaskRecord& record = records_.at({project.url, task.name});
            if (!task.finished) record.end.reset();  // a power cut can undo an end
            if (task.progress) make_slot(project, task).number = task.progress->slot;
            task.progress.reset();
        }
    }
    settings.state_file_is_damaged = false;
    process.config_at_start = settings.config;
    read_config();
    // The flag holds until the file is read a second time.
    process.config.abort_jobs_on_exit |= boinc::has_flag(settings.arguments, "abort_jobs_on_exit");
}

void FakeBoinc::begin_exit() {
    Process& process = *process_;
    note("Exiting");
    cut_off_call();
    if (process.config.abort_jobs_on_exit) {
        for (const Project& project : process.host.projects) {
            for (const Task& task : project.tasks) {
                if (!task.finished) end_task({project.url, task.name}, exit_client_exiting);
            }
        }
    }
    save();

    Seconds wait{};
    for (Slot& slot : process.slots) {
        if (slot.state == AppState::paused) wait = longest_exit;  // it never hears of the quit
        if (slot.is_in_memory()) tell_to_quit(slot);
        if (slot.state == AppState::quitting && *slot.exits_at > time_) {
            wait = std::max(wait, exit_step * std::ceil((*slot.exits_at - time_) / exit_step));
        }
    }
    process.phase = Phase::exiting;
    process.next_poll = time_ + std::min(wait, longest_exit);
}

void FakeBoinc::save() {
    StateFile file{process_->host, process_->modes};
    for (Project& project : file.host.projects) project.exclusions.clear();
    for (const Slot& slot : process_->slots) {
        with_task(file.host, slot.id, [&](const Project&, Task& task) {
            task.progress = {.slot = slot.number};  // the rest is read from the slot itself
        });
    }
    replace_state_file(std::move(file));
    process_->must_save = false;
}

void FakeBoinc::replace_state_file(StateFile file) {
    if (time_ >= syncs_at_) {
        synced_ = saved_;
        syncs_at_ = time_ + time_to_sync;
    }
    file.status.inode = saved_ ? saved_->status.inode + 1 : 1;
    file.status.changed_ns = static_cast<std::int64_t>(now().time_since_epoch().count() * 1e9);
    saved_ = std::make_shared<const StateFile>(std::move(file));
}

void FakeBoinc::change_host(const std::function<void(Host&)>& change) {
    if (is_loaded()) {
        change(process_->host);
        process_->must_save = true;
        return reschedule();
    }
    StateFile file = *saved_;
    change(file.host);
    replace_state_file(std::move(file));
    syncs_at_ = time_;
}

bool FakeBoinc::is_locked() const {
    pollfd pipe{lock_.get(), POLLIN, 0};
    return lock_ && ::poll(&pipe, 1, 0) == 0;
}

void FakeBoinc::note(std::string text) {
    constexpr std::size_t lines_kept = 2000;
    if (log_.size() == lines_kept) log_.pop_front();
    log_.push_back({now(), std::move(text)});
}

}  // namespace retime::fake
