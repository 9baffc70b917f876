// Why tasks fail or never start, and why cards idle. Facts in, findings out: there is no I/O here.
#pragma once

#include "retime/client/client.hpp"
#include "retime/doctor/visible_gpus.hpp"
#include "retime/model/compatibility.hpp"
#include "retime/plan/planner.hpp"

namespace retime::doctor {

// What only a client that answers can say.
struct LiveClient {
    client::ClientStatus status;
    std::vector<client::ActiveTask> active;
    client::Preferences preferences;
    WallTime saved_at;  // its state file, which it saves as any task starts or ends
};

// Why the client could not be restarted, if that became necessary.
struct RestartObstacle {
    std::string cause;  // a clause
    std::string remedy;
    bool lies_in_how_it_was_started = false;
};

struct DoctorInput {
    const boinc::DataDirFiles& files;
    CompatTable compat;                  // from cuda_compat::read_compat_table
    std::map<TaskId, TaskEnd> reported;  // tasks that have left the queue
    Speeds speeds;
    EditHistory edit_history;
    plan::Policy policy;
    WallTime now;
    bool client_is_running = false;

    // Left empty, no card is reported as unseen.
    ShellGpus shell;
    ClientGpus client;

    std::optional<LiveClient> live;          // without it, no card is reported as idle
    std::optional<WallTime> config_read_at;  // by a running client, at the latest
    std::optional<int> unusual_port;         // which boinccmd must be told
    std::optional<RestartObstacle> restart_obstacle;
    std::map<std::string, RuleNote> rule_notes;  // by the rule's text

    const Host& host() const { return files.host; }
};

struct Diagnosis {
    Plan plan;  // without its edits
    CompatTable compat;
    Findings findings;              // beside the plan's own, and those of reading the files
    std::vector<ExcludeGpu> rules;  // that the remedies propose
    std::map<ExcludeGpu, std::string> reasons;  // for each, its finding's message

    // The cards that fail an app's tasks now, or will, whether or not a rule can be proposed.
    std::set<ExcludeGpu> failing;

    // Those of `rules` that a watcher may add unasked, as the card is failing tasks now.
    std::vector<ExcludeGpu> urgent_rules;

    // A card that is not yet blamed has just failed a task, and may go on at one a second.
    bool has_fresh_failure = false;
};

Diagnosis diagnose(const DoctorInput& input);

// For a caller that has made the plan already.
Diagnosis diagnose(const DoctorInput& input, Plan plan);

// Adds to the projects' runs the failed tasks that ended before we saw them run, where their card
// can be told, so that they are remembered and counted like the rest. Returns them, by project.
std::multimap<std::string, TaskRun> record_unseen_failures(
    boinc::DataDirFiles& files, const std::map<TaskId, TaskEnd>& reported, WallTime now);

}  // namespace retime::doctor
