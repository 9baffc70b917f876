// Everything needed to put a client back as it was, by this run or, after a crash, by the next.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "retime/model/plan.hpp"

namespace retime {

// A pid alone may be reused; with its boot and start time it names one process for ever.
struct ProcessId {
    int pid = 0;
    std::string start_id;
    bool operator==(const ProcessId&) const = default;
};

struct LaunchSpec {
    std::string program;
    std::vector<std::string> arguments;  // from argv[0]
    std::vector<std::string> environment;
    std::string output;  // files to append to; empty for none
    std::string errors;
    int nice = 0;
    int io_priority = 0;
    unsigned umask = 022;
    std::vector<int> cpus;
};

enum class ServiceKind { none, system_unit, user_unit, init_script, commands };

struct ServiceSpec {
    ServiceKind kind = ServiceKind::none;
    std::string unit;
    LaunchSpec launch;  // with no supervisor
};

enum class Activity { tasks, gpu, network };
enum class RunMode { always = 1, automatic = 2, never = 3 };

// A timed run mode, which the client forgets at a restart.
struct Snooze {
    Activity activity = Activity::gpu;
    RunMode mode = RunMode::never;
    WallTime until{};
};

// A running GPU task and the cards that it is on.
struct GpuAssignment {
    TaskId task;
    std::string app;
    Vendor vendor = Vendor::nvidia;
    double gpus = 1;
    std::vector<int> cards;
};

// Tasks to resume together, and the cards to hide from them so that they land where they were.
struct ResumeStep {
    std::vector<GpuAssignment> assignments;
    std::vector<CardId> excluded_gpus;
};

// A project whose waiting tasks are too many to suspend one by one, as the client logs each.
// It is suspended until its first step, and from then on rules keep it off the cards still to fill.
struct HeldProject {
    std::string url;
    std::vector<std::string> apps;  // those that get the rules
};

enum class RestartState {
    before_stop,  // tasks may be paused, but nobody has asked the client to stop
    stopping,     // a stopped client is ours to start
    started,      // it has answered again, so only a reboot makes it ours to start
};

struct Journal {
    RestartState state = RestartState::before_stop;
    ProcessId client;
    ServiceSpec service;
    WallTime paused_until{};  // tells our pause from a snooze that the user set later
    Seconds start_delay{};
    std::vector<Snooze> snoozes;
    std::vector<ResumeStep> resume_order;
    std::vector<TaskId> suspended_by_us;  // never by the user

    std::vector<ExcludeGpu> excluded_by_us;  // temporary rules that the client may have in force
    bool is_waiting = false;           // a watcher has left it open on purpose, until its next pass
    std::vector<TaskId> paused_by_us;  // those of `suspended_by_us` that were running
    std::optional<WallTime> tasks_paused_at;  // the first of them
    std::vector<HeldProject> held_projects;   // never one that the user has suspended
};

}  // namespace retime
