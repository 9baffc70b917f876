// A BOINC client in memory: its files, its process and its apps, with the real one's awkward
// habits. Tests act on it as the user or the machine would. The product reaches it through a
// FakeClient.
//
//     FakeClock clock;
//     FakeBoinc boinc{clock, host};  // cards, and projects with their versions
//     boinc.add_task(url, {.name = "a", .estimate = ..., .bound = ..., .job = {.work = 1h}});
//     boinc.start();
//     clock.advance(10min);
//
// tests/contract holds it to what a real client does. It uses none of the product's planning.
#pragma once

#include <deque>
#include <list>
#include <memory>

#include "fake/clock.hpp"
#include "fake/server.hpp"
#include "retime/client/client.hpp"
#include "unit/scratch.hpp"

namespace retime::fake {

inline constexpr int exit_time_limit_exceeded = 197;
inline constexpr int exit_client_exiting = 200;
inline constexpr int exit_missing_coproc = 201;

// A test may change these at any time.
struct Settings {
    std::string config;  // cc_config.xml, which the client reads at a start or when told to
    std::vector<std::string> arguments{"boinc"};
    ServiceSpec service{ServiceKind::system_unit, "boinc-client.service"};
    double cpus = 4;
    bool leaves_apps_in_memory = false;
    std::map<std::string, double> priorities;  // by URL; the highest runs first
    std::map<std::string, Server*> servers;    // by URL; a project without one is never contacted
    Seconds min_buffer{8640};
    Seconds extra_buffer{43200};
    Seconds report_delay{3600};  // the longest that a finished task waits for a request
    Seconds time_to_start{0.5};  // until it answers

    std::set<std::string> damaged_accounts;  // by URL; a start discards those projects' tasks
    bool state_file_is_damaged = false;      // a start discards every task
    bool exits_at_start = false;
    bool answers_rpc = true;
    bool is_rewriting_checkpoints = false;  // each slot's file is empty meanwhile

    std::string cpid;
    std::string preferences;  // those in force, as XML
    os::Path data_dir;        // a folder that is there already, in place of the client's own
    RunMode first_network_mode = RunMode::automatic;
};

struct Tally {
    int finished = 0;
    int aborted = 0;        // for running out of time
    int failed = 0;         // in any other way
    int dropped = 0;        // by a start
    int never_arrived = 0;  // in a reply that was cut off
    int starts = 0;         // of the client
    Seconds busy{};         // these two are summed over the cards
    Seconds idle{};
    Seconds discarded{};  // by going back to checkpoints; a task on half a card counts half
    Seconds discarded_on_cpus{};
    Seconds spent_on_aborted{};  // counted likewise
};

// All that has become of a task. It is kept after the task has left the queue.
struct TaskRecord {
    Job job;
    double done = 0;                      // the share of its work
    std::vector<std::vector<int>> cards;  // those that it has run on, with an entry for each change
    std::optional<TaskEnd> end;
    Seconds discarded{};

    // What is in its slot.
    Seconds checkpoint_elapsed{};
    double checkpoint_done = 0;
};

struct LogLine {
    WallTime at;
    std::string text;
};

class FakeBoinc {
public:
    // The client starts out stopped. Its data folder is real, and holds only the apps' files.
    FakeBoinc(FakeClock& clock, Host host, Settings chosen = {});
    FakeBoinc(const FakeBoinc&) = delete;
    ~FakeBoinc();

    Settings settings;
    std::optional<std::string> staged_config;  // in the place of settings.config
    const std::string& config_on_disk() const {
        return staged_config ? *staged_config : settings.config;
    }

    // As if a server had sent them.
    void add_task(const std::string& project, const NewTask& task);
    void set_flops(const std::string& project, std::size_t version, Flops flops);

    // What the user can do. None of it waits, and all but start need a client that answers.
    void start();  // does nothing if there is a client
    void quit();
    void set_mode(Activity activity, RunMode mode, Seconds duration = {});
    void set_suspended(const TaskId& id, bool is_suspended);
    void set_project_suspended(const std::string& url, bool is_suspended);
    void set_no_new_tasks(const std::string& url, bool is_set);
    void update(const std::string& project);
    void read_config() { read_config(config_on_disk()); }

    // What can befall it. Neither saves anything, and neither starts the client again.
    void crash();
    void reboot();  // as after a power cut, so a save of the last seconds is lost unless synced

    // For a stopped client: the cards that it finds from now on.
    void set_cards(std::vector<Card> cards);

    // Another program takes most of every card, so that GPU tasks run this many times slower.
    void set_contention(double slowdown);

    bool has_process() const { return process_.has_value(); }
    bool answers() const;
    const os::Path& data_dir() const {
        return settings.data_dir.empty() ? data_dir_.path() : settings.data_dir;
    }

    // The running client's, with the exclusions in force; else the state file's.
    const Host& host() const { return is_loaded() ? process_->host : saved_->host; }
    const Host& saved_host() const { return saved_->host; }
    client::ModeStatus mode(Activity activity) const;
    std::vector<client::ActiveTask> active_tasks() const;
    std::optional<Seconds> limit_in_force(const TaskId& task) const;
    bool is_stranded(const TaskId& id) const;
    bool is_calling_server() const { return is_loaded() && process_->call; }
    bool is_busy(CardId card) const;
    bool has_stop_marker() const { return has_stop_marker_; }
    const std::map<TaskId, TaskRecord>& records() const { return records_; }
    const std::deque<LogLine>& log() const { return log_; }
    Tally tally() const;

private:
    friend class FakeClock;
    friend class FakeClient;

    struct StateFile {
        Host host;
        std::map<Activity, RunMode> modes;
        os::FileStatus status;
    };

    enum class AppState { none, executing, paused, quitting };

    // A task that has been started, and its app's process if it has one.
    struct Slot {
        TaskId id;
        TaskRecord* record = nullptr;
        Resources resources;
        int number = 0;
        Seconds limit{};
        Seconds estimate{};
        Seconds elapsed{};
        AppState state = AppState::none;
        bool is_scheduled = false;
        std::vector<int> cards;
        int pid = 0;
        Seconds run_time{};  // of the whole job, on these cards
        Seconds launched{};
        Seconds slice_began{};            // in elapsed time
        std::optional<Seconds> exits_at;  // the client notices at its next poll

        bool is_in_memory() const {
            return state == AppState::executing || state == AppState::paused;
        }
    };

    struct TimedMode {
        RunMode mode = RunMode::never;
        Seconds until{};
    };

    struct ServerCall {
        std::string project;
        std::vector<Result> results;
        Reply reply;
        Seconds ends{};
    };

    enum class Phase { starting, running, told_to_quit, exiting };

    struct Process {
        ProcessId id;
        Seconds started{};
        Seconds next_poll{};
        Phase phase = Phase::starting;
        Host host;
        std::string config_at_start;
        boinc::ClientConfig config;
        std::map<Activity, RunMode> modes;
        std::map<Activity, TimedMode> timed_modes;
        std::list<Slot> slots;
        std::set<std::pair<std::string, std::size_t>> stranded;  // projects and versions
        bool tasks_are_paused = false;
        bool gpus_are_paused = false;
        bool must_save = false;
        Seconds next_scheduling{};

        std::optional<ServerCall> call;
        std::map<std::string, Seconds> next_calls;
        std::set<std::string> updates;  // that the user has asked for
        Seconds network_allowed_until{};
        std::map<TaskId, std::pair<TaskEnd, Seconds>> reported;  // and when
    };

    struct Candidate;

    // boinc.cpp: the process and its files.
    WallTime now() const { return FakeClock::epoch + time_; }
    bool is_loaded() const { return process_ && process_->phase != Phase::starting; }
    Process& running();
    void run_until(Seconds time);
    void poll();
    void poll_by(Seconds time);
    void reschedule();
    void load();
    void begin_exit();
    void read_config(const std::string& text);
    void save();
    void replace_state_file(StateFile file);
    void change_host(const std::function<void(Host&)>& change);
    std::vector<Card> cards_under(const boinc::ClientConfig& config) const;
    bool is_locked() const;
    void note(std::string text);

    // apps.cpp: what started tasks do.
    Slot& make_slot(const Project& project, const Task& task);
    const Slot* find_slot(const TaskId& task) const;
    void run_apps(Seconds until);
    void launch(Slot& slot);
    void preempt(Slot& slot);
    void tell_to_quit(Slot& slot);
    void discard_unsaved_work(Slot& slot);
    void poll_apps();
    void end_task(const TaskId& id, int exit_status);
    void plan_next_poll();

    // scheduling.cpp: which tasks run, and where.
    void heed_run_modes();
    std::vector<Candidate> candidates();
    void schedule();

    // work_fetch.cpp: calls to servers.
    bool is_network_suspended() const;
    std::map<Processor, Seconds> shortfall() const;
    void call_a_server();
    void finish_call();
    void cut_off_call();
    void receive(Project& project, const NewTask& task);
    void install(const Project& project);

    FakeClock& clock_;
    testing::Scratch data_dir_{"/dev/shm"};
    std::vector<Card> cards_;  // with no ignore_*_dev
    Seconds created_;
    Seconds time_;
    int boot_ = 1;
    int last_pid_ = 1000;
    double contention_ = 1;
    std::optional<Process> process_;

    std::shared_ptr<const StateFile> saved_;
    std::shared_ptr<const StateFile> synced_;  // what a power cut would leave, until `syncs_at_`
    Seconds syncs_at_{};
    std::map<std::string, std::deque<LoggedJob>> job_logs_;
    os::Descriptor lock_;  // a pipe, whose other end the lock's holder has
    bool has_stop_marker_ = false;

    std::map<TaskId, TaskRecord> records_;
    std::deque<LogLine> log_;
    Tally tally_;
};

// Those in use that no rule keeps from this app.
std::vector<int> cards_allowed(const Host& host, const Project& project, const std::string& app,
                               Vendor vendor);

// Gives each project the rules that name it.
void set_exclusions(Host& host, const boinc::ClientConfig& config);

// The project must be there.
Project& project_at(Host& host, const std::string& url);

}  // namespace retime::fake
