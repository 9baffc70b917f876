// The real Executor. The journal is on disk before each step, so that `finish` can be this run's
// or, after a crash, the next run's. hold.cpp keeps tasks back until a restart is due, restart.cpp
// takes the client down, and recovery.cpp puts it back.
#pragma once

#include "retime/restart/executor.hpp"
#include "run_modes.hpp"

namespace retime::restart {

class Restart : public Executor {
public:
    Restart(client::Client& client, store::Store& store, os::Clock& clock, Events& events,
            Seconds longest_pause)
        : client_(client),
          store_(store),
          clock_(clock),
          events_(events),
          longest_pause_(longest_pause) {}

    void recover(bool keep_hold) override;
    void refuse(const Error& obstacle) override { throw Error{obstacle}; }
    void edit(const boinc::DataDirFiles& files, const boinc::Edits& edits) override;
    void hold(const client::ClientState& state, const plan::Hold& hold) override;
    void pause_gpu(const client::ClientState& state, const Journal& way_back) override;
    void stop_and_edit(client::ClientState state, const Journal& way_back,
                       const plan::Decision& decision, const MakeEdits& make_edits) override;
    void write_config(const client::ClientState& state, const std::string& text) override;
    void read_config(const client::ClientState& state,
                     const std::vector<ExcludeGpu>& rules) override;
    void finish() override;
    void leave_waiting() override;
    const Journal* journal() const override { return open_ ? &open_->journal : nullptr; }

private:
    // The edit that the new client must show.
    struct Expected {
        Host before;
        boinc::Edits edits;
        std::optional<std::vector<Project>> shown;
    };

    // All that belongs to one journal, from its opening to its close.
    struct Open {
        Journal journal;
        std::vector<client::ActiveTask> last_seen;         // before any pause
        std::optional<Expected> expected;                  // once the files are edited
        std::optional<std::set<ExcludeGpu>> staged_rules;  // for the client to start with
        bool start_would_end_a_task = false;               // unless they are edited first
        std::optional<Error> config_failure;  // a temporary cc_config.xml may still be there
        bool has_started_client = false;
        bool is_left_stopped = false;  // by someone else
    };

    enum class CpuApps { none, exit, stay };

    // Changes the journal on disk first, and opens it if need be.
    void record(const std::function<void(Journal&)>& change);
    void record_suspensions(const std::vector<TaskId>& tasks,
                            const std::vector<HeldProject>& projects = {});
    void suspend(const std::vector<TaskId>& tasks);
    RunModes run_modes() { return {client_, clock_, open_->journal}; }
    void note(Finding finding) { add_finding(effects_.findings, std::move(finding)); }

    void begin(const client::ClientState& state);
    void begin_rereading(const client::ClientState& state);
    CpuApps pause(const client::ClientState& state, const Journal& way_back, bool is_for_stop);
    CpuApps cpu_apps_in_a_pause(const Host& host);
    bool wait_for_server(Seconds deadline);
    void stop();
    void edit_stopped_client(const MakeEdits& make_edits);
    void hold_until_resumed(const Host& host, boinc::Edits& edits);
    void write(const boinc::DataDirFiles& files, const boinc::Edits& edits);

    // Each of these looks at how things stand, so it may be repeated.
    void restore_config();
    void put_back();
    bool stays_despite_quit();
    void end_pause();
    void make_ready_to_start();
    void start();
    void take_over();
    void leave_stopped();
    void confirm(const Expected& expected);

    client::Client& client_;
    store::Store& store_;
    os::Clock& clock_;
    Events& events_;
    Seconds longest_pause_;
    std::optional<Open> open_;
};

}  // namespace retime::restart
