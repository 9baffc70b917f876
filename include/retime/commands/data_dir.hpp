// What every command starts from: a data folder, entered as its owner, with our records in it.
#pragma once

#include "retime/commands/commands.hpp"
#include "retime/restart/executor.hpp"

namespace retime::commands {

using store::Access;

// A dry run only reads.
Access access_for(const Options& options);

class DataDir {
public:
    // With read_write it takes the lock against a second run. With read_only nothing that is done
    // through it reaches the disk or the client: that is the dry run.
    DataDir(const Context& seams, const Options& chosen, Access access);

    // The client's state, with what we remember of its tasks. Our own suspensions do not show.
    client::ClientState read();

    // Finishes what an earlier run left open, and reads. Throws if --speed names no card.
    client::ClientState recover_and_read(bool keep_hold = false);

    // Adds what we remember to a host that has been read since.
    void add_records(Host& host, const std::map<TaskId, TaskEnd>& reported = {});

    // A failure of either of these is only a finding: statistics are no reason to leave a task
    // unprotected. The first stores the tasks as last read; the second is for monitors.
    void keep_records();
    void record_success(const store::Checker& checker);

    // All tasks ever saved, with those that the last reading has shown.
    std::size_t saved_count();

    // The tasks that BOINC has aborted at their time limit since the folder was entered.
    const std::set<std::string>& aborted_meanwhile() const { return aborted_meanwhile_; }

    bool is_dry_run() const { return access_ == Access::read_only; }

    // Adds what the run has found and done so far.
    void report_to(report::Report& report) const;

    const Context& context;
    const Options& options;
    Findings findings;

private:
    void note_saved_tasks(Host& host);
    void keep_saved_tasks();

    Access access_;
    os::Descriptor lock_;
    WallTime entered_;
    std::set<std::string> aborted_meanwhile_;
    bool client_is_running_ = false;
    WallTime client_started_ = WallTime::max();
    std::multimap<std::string, TaskRun> fresh_runs_;
    std::optional<CheckpointRecords> fresh_checkpoints_;
    std::vector<SavedTask> maybe_new_saved_;
    std::vector<SavedTask> saved_;

public:
    store::Store store;
    probe::GpuSpeeds speeds;
    const std::unique_ptr<restart::Executor> executor;
};

// Does `work` in the client's folder, and puts the client back however that ends.
report::Report run_in_data_dir(const Context& context, const Options& options, Access access,
                               const std::function<void(DataDir&, report::Report&)>& work);

// Throws if --speed names a card that is not among these.
void require_known_cards(const SpeedOptions& speeds, const std::vector<Card>& cards);

// Settings for projects and cards that the host does not have.
Findings unmatched_settings(const Options& options, const Host& host);

}  // namespace retime::commands
