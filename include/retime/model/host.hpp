// A BOINC host as plain values: its cards, projects and tasks, and where each number is stored.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "retime/model/card.hpp"
#include "retime/model/run.hpp"
#include "retime/model/units.hpp"

namespace retime {

struct Span {
    std::size_t offset = 0;
    std::size_t length = 0;
};

// A number in one of the client's files. Without a length, the file lacks the element, `value` is
// the client's default, and the offset is where the element would go.
template <class Unit>
struct XmlValue {
    Unit value{};
    Span span;
    bool present() const { return span.length > 0; }
};

struct Resources {
    std::optional<Vendor> vendor;  // none for CPUs, and for coprocessors that we do not know
    double gpus = 0;
    double cpus = 1;
    XmlValue<Flops> flops;
};

struct AppVersion {
    std::string app;
    int number = 0;
    std::string plan_class;
    std::string platform;
    Resources resources;
    std::vector<std::string> files;  // the main program first
    bool has_time_limit = true;      // not if its app or project is non_cpu_intensive or sporadic
    int max_concurrent = 0;          // of its app, from app_config.xml; 0 for no limit
};

struct Workunit {
    std::string name;
    std::string app;
    Ops estimate;
    XmlValue<Ops> bound;
    std::optional<Resources> own_resources;  // from client 8.2; replaces the version's
};

// What becomes of a running task's work when the client quits. BOINC's wrappers differ in this.
enum class OnStop { returns_to_checkpoint, loses_all, loses_nothing };

struct Progress {
    int slot = 0;
    Seconds elapsed{};
    Seconds saved{};           // elapsed time at the last checkpoint
    double fraction_done = 0;  // as the app reported it, never as the client invents it
    Seconds fraction_done_at{};
    // These two are known only while the task runs.
    std::optional<int> card;
    std::optional<Seconds> in_this_process;
    bool is_executing = false;

    // The client works a limit out when the task or the client starts, and keeps it when flops
    // changes. This is the one that we saw first since then.
    std::optional<Seconds> limit_in_force;

    // The running client says that its app is sporadic, and so has no limit until the next start.
    bool is_sporadic = false;

    // The time between its checkpoints. Unless that is sure, it may be a multiple of the true one.
    std::optional<Seconds> checkpoint_period;
    bool checkpoint_period_is_sure = false;
    OnStop on_stop = OnStop::returns_to_checkpoint;

    double fraction_saved = 0;  // at the last checkpoint, where the client invents none

    // The work that a stop would discard now.
    Seconds unsaved() const;
};

struct TaskEnd {
    int exit_status = 0;
    Seconds elapsed{};
    WallTime at{};
    std::string app;  // given only for a task that has left the queue
};

struct Task {
    std::string name;
    std::size_t workunit = 0;  // indexes into the project
    std::size_t version = 0;
    bool finished = false;
    bool suspended = false;
    Span suspension;  // the element that suspends it, or else the place for one
    WallTime deadline{};
    std::optional<Progress> progress;
    TaskEnd end;  // once it has finished
    bool is_downloaded = true;
    std::size_t record = 0;  // where its <result> starts in the state file
    WallTime received{};
};

struct LoggedJob {
    Ops estimate;
    Flops flops;  // in force when it ran
    Seconds elapsed{};
    std::string task;
    WallTime finished{};
};

struct Exclusion {
    std::optional<Vendor> vendor;  // each part that is absent matches everything
    std::optional<int> card;
    std::string app;
    bool operator==(const Exclusion&) const = default;
};

struct Project {
    std::string url;
    std::string name;
    bool has_app_info = false;  // its versions come from that file
    bool had_app_info = false;  // when the client last started
    bool app_info_is_read_only = false;
    bool uses_dcf = true;
    XmlValue<double> dcf{1.0, {}};
    std::vector<AppVersion> versions;
    std::vector<Workunit> workunits;
    std::vector<Task> tasks;
    std::vector<Exclusion> exclusions;
    std::vector<LoggedJob> recent_jobs;
    std::vector<TaskRun> runs;  // oldest first
    bool suspended = false;
    Span suspension;  // as a task's
    bool no_new_tasks = false;
    int max_concurrent = 0;                 // from app_config.xml; 0 for no limit
    std::vector<std::size_t> file_records;  // where each <file> starts in the state file

    const Resources& resources_of(const Task& task) const;
};

// Such as {7, 20, 5}; zeros if it is not known.
using ClientVersion = std::array<int, 3>;
inline constexpr ClientVersion first_with_sporadic_apps{8, 0, 0};

struct Host {
    std::vector<Card> cards;
    std::vector<Project> projects;
    ClientVersion client_version{};
    Flops cpu_speed{giga};  // p_fpops

    // "vbox" under dont_use_vbox, and so on.
    std::set<std::string> forbidden;
};

// Task names repeat across projects.
struct TaskId {
    std::string project;
    std::string name;
    auto operator<=>(const TaskId&) const = default;
};

// What we have seen of one task's checkpoints.
struct CheckpointRecord {
    std::string kind;  // its version's key, and its card
    Seconds saved{};
    std::optional<Seconds> period;
    bool period_is_sure = false;
    bool operator==(const CheckpointRecord&) const = default;
};

using CheckpointRecords = std::map<TaskId, CheckpointRecord>;

// Calls `visit` with the project and the task, if there is such a task.
template <class AnyHost, class Visit>
void with_task(AnyHost& host, const TaskId& id, Visit visit) {
    const auto project = std::ranges::find(host.projects, id.project, &Project::url);
    if (project == host.projects.end()) return;
    const auto task = std::ranges::find(project->tasks, id.name, &Task::name);
    if (task != project->tasks.end()) visit(*project, *task);
}

// For an app that reports no progress, the client shows a curve that creeps towards 1.
struct InventedProgress {
    static constexpr Seconds begins_after{60};

    // The curve that a task would get if it started now.
    static InventedProgress of(const Project& project, const Task& task);
    static InventedProgress through(Seconds elapsed, double fraction_done);

    double at(Seconds elapsed) const;
    bool fits(Seconds elapsed, double fraction_done) const;

    Seconds estimate;
};

// The card that a task is running on now.
std::optional<CardId> present_card(const Project& project, const Task& task);

// Unique within a project: "search 108 cuda x86_64-pc-linux-gnu".
std::string key_of(const AppVersion& version);

// Whether dont_use_<technology> in cc_config.xml is about this version.
bool uses_technology(const AppVersion& version, std::string_view technology);

// What a finding about this version is about.
std::string subject_of(const Project& project, const AppVersion& version);

// For people: "search 1.08 (cuda)".
std::string label_of(const AppVersion& version);

}  // namespace retime
