// One BOINC client: its process, its RPC, its service and its files. Everything that we do to a
// client goes through this interface, so tests can put a fake in its place. Any call may throw.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>

#include "retime/boinc/host_identity.hpp"
#include "retime/boinc/rewrite.hpp"
#include "retime/model/error.hpp"
#include "retime/model/journal.hpp"
#include "retime/os/descriptor.hpp"

namespace retime::client {

struct ClientProcess {
    ProcessId id;
    WallTime started{};
    std::vector<std::string> arguments;

    // An environment is code, so these are empty unless it runs as the user that we act as.
    std::vector<std::string> environment;
    std::vector<gid_t> groups;
    os::Path root;  // its file system, as /proc shows it
};

struct ModeStatus {
    RunMode current = RunMode::automatic;
    RunMode permanent = RunMode::automatic;
    Seconds remaining{};  // of a timed mode
};

// Why the client has paused all its tasks, or all those on GPUs. The numbers are BOINC's.
enum class SuspendReason {
    none = 0,
    batteries = 1,
    user_active = 2,
    user_request = 4,
    time_of_day = 8,
    benchmarks = 16,
    disk_size = 32,
    no_recent_input = 128,
    start_delay = 256,
    exclusive_app = 512,
    cpu_usage = 1024,
    operating_system = 4096,
};

struct ClientStatus {
    std::map<Activity, ModeStatus> modes;
    bool gpu_work_is_suspended = false;
    SuspendReason task_reason = SuspendReason::none;
    SuspendReason gpu_reason = SuspendReason::none;
    bool network_is_suspended = false;
};

// The shares of the host that the computing preferences give BOINC. Where one depends on whether
// the computer is in use, this is the smaller.
struct Preferences {
    double cpu_share = 1;
    double memory_share = 1;
};

// A task that has been started.
struct ActiveTask {
    TaskId id;
    int slot = 0;
    int pid = 0;
    bool in_memory = false;
    bool busy = false;  // executing, or told to quit and not yet gone
    bool scheduled = false;
    bool finished = false;
    bool has_exited = false;  // its process, which the client notices up to a second later
    Seconds elapsed{};
    Seconds saved{};                     // elapsed time at its last checkpoint, from its slot
    std::optional<Seconds> process_age;  // if we can see its process
    double fraction_done = 0;            // may be the client's invention
    bool shows_no_time_left = false;
    std::vector<int> cards;  // empty where the vendor has only one

    bool is_urgent = false;     // it runs ahead of its turn, for its deadline
    bool is_postponed = false;  // its app has asked to be tried again later
    bool lacks_memory = false;
    bool lacks_shared_memory = false;
};

// What a running client would tell a server of itself.
struct ClientIdentity {
    boinc::HostIdentity host;
    bool allows_multiple_clients = false;
    std::vector<Card> cards;  // each vendor's best, once for each that is in use
};

// What the client is to read in place of its cc_config.xml. The file itself is not written to.
struct TemporaryConfig {
    std::vector<ExcludeGpu> rules;    // beside the user's own
    std::optional<std::string> text;  // instead of the file's
};

// A file as it was before an edit.
struct Original {
    std::string label;  // "client_state"
    std::string_view text;
};

struct WriteHooks {
    std::function<void(const std::vector<Original>&)> before;  // once the edit is known to be sound
    std::function<void()> written;  // once a file has changed, even if a later step fails
};

// The user's own shell commands. They come from the settings, never from the data folder.
struct ServiceCommands {
    std::string stop;
    std::string start;
    bool are_tied_to_the_folder = false;  // else they might be meant for any client
};

// The way in which the client was started gives us no way to start it again.
struct RestartRefusal : Error {
    using Error::Error;
    std::string cause;               // a clause: "it is process 1"
    bool is_about_this_run = false;  // its rights or its sandbox, so a watcher may not be refused
};

class Client {
public:
    virtual ~Client() = default;

    virtual const os::Path& data_dir() const = 0;

    // Finds the client that runs in the folder. The calls below go to the process that this gave
    // last, and fail as `unavailable` rather than reach a successor. Never call it under
    // lock_files, whose lock it would drop.
    virtual std::optional<ClientProcess> process() = 0;
    virtual bool is_alive(const ProcessId& process) = 0;
    virtual bool is_from_this_boot(const ProcessId& process) = 0;

    // RPC.
    virtual ClientStatus status() = 0;
    virtual std::vector<ActiveTask> active_tasks() = 0;
    virtual std::vector<Project> projects() = 0;
    virtual std::map<TaskId, TaskEnd> reported_tasks() = 0;  // of about the last hour
    virtual bool is_calling_server() = 0;
    virtual bool leaves_apps_in_memory() = 0;
    virtual Preferences preferences() = 0;

    // When it was last told to read its configuration again, by its event log. If the log has lost
    // its head and shows no such time, the latest that it can have been.
    virtual std::optional<WallTime> config_reread_at() = 0;

    virtual void set_mode(Activity activity, RunMode mode, Seconds duration) = 0;  // 0 for good
    virtual void suspend(const TaskId& task) = 0;  // these three ignore what has gone
    virtual void resume(const TaskId& task) = 0;
    virtual void resume_project(const std::string& url) = 0;
    virtual void set_no_new_tasks(const std::string& url, bool is_set) = 0;
    virtual ClientIdentity identity() = 0;
    virtual std::string preferences_text() = 0;  // those in force, as XML
    virtual void read_preferences() = 0;         // from global_prefs_override.xml

    // Has the client read its configuration again. What is temporary lasts until the next call or
    // the next start. An app that is left with no card stays so until a restart.
    virtual void read_config(const TemporaryConfig& temporary) = 0;

    // Leaves a copy with these rules in place of cc_config.xml, for a client that is to start.
    virtual void stage_config(const std::vector<ExcludeGpu>& rules) = 0;

    // Puts the real cc_config.xml back, after stage_config or a run that died in read_config.
    virtual void restore_config() = 0;

    // How the client would be stopped and started. It changes nothing, and throws, saying what to
    // do instead, unless the client could be brought back as it is.
    virtual ServiceSpec check_restart(const boinc::DataDirFiles& files) = 0;

    // The quick part of check_restart, which loads no driver.
    virtual ServiceSpec service() = 0;

    // The last steps before a stop that can still be called off: root's stop marker, and having
    // the client forget options that its cc_config.xml has lost.
    virtual void prepare_stop(const ServiceSpec& service) = 0;

    // Returns once the process has gone, which can be a minute after it closes its port.
    virtual void stop(const ServiceSpec& service) = 0;

    // Returns once a client is there, though it may not answer yet.
    virtual void start(const ServiceSpec& service) = 0;
    virtual void remove_stop_marker(const ServiceSpec& service) = 0;

    // A running client replaces its state file now and then, so an absent one is waited for.
    virtual boinc::DataDirFiles read_files(bool is_running) = 0;

    // Changes whenever the client saves. Nothing while it is doing so.
    virtual std::optional<os::FileStatus> state_file_status() = 0;

    // The client syncs its state file, but not the folder that names it.
    virtual void sync_state_file() = 0;

    // Throws if write_edits would fail for a reason that shows now. Writes nothing.
    virtual void check_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits) = 0;

    // The client's own lock. One that starts meanwhile waits ten seconds for it.
    [[nodiscard]] virtual os::Descriptor lock_files() = 0;

    // For a stopped client, under that lock. Each file is wholly old or wholly new. Defers if one
    // has changed since `files` was read, or if someone else has started a client.
    virtual void write_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits,
                             const WriteHooks& hooks) = 0;

    // cc_config.xml; empty if there is none.
    virtual std::string config_text() = 0;
    virtual void write_config(const std::string& text, const WriteHooks& hooks) = 0;
};

// How long a request waits for its answer. A client that is checking large files is this slow.
inline constexpr Seconds usual_patience{60};

std::unique_ptr<Client> real_client(os::Path data_dir, ServiceCommands commands,
                                    Seconds patience = usual_patience);

}  // namespace retime::client
