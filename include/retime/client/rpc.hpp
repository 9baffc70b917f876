// The client's GUI RPC. It connects only to a socket that the given process owns.
#pragma once

#include <map>

#include "retime/model/journal.hpp"
#include "retime/os/socket.hpp"

namespace retime::client {

struct ModeStatus {
    RunMode current = RunMode::automatic;
    RunMode permanent = RunMode::automatic;
    Seconds remaining{};  // of a timed mode
};

struct ClientStatus {
    std::map<Activity, ModeStatus> modes;
    bool gpu_work_is_suspended = false;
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
    Seconds elapsed{};
    std::optional<Seconds> process_age;  // if we can see its process
    double fraction_done = 0;            // may be the client's invention
    std::vector<int> cards;              // empty where the vendor has only one
};

class Rpc {
public:
    Rpc(const os::Process& client, const os::Path& folder);

    ClientStatus status();
    std::vector<ActiveTask> active_tasks();
    std::vector<Project> projects();

    // The preference that keeps paused CPU tasks from exiting.
    bool leaves_apps_in_memory();

    // The tasks reported in about the last hour, failures too.
    std::map<TaskId, TaskEnd> reported_tasks();

    // Without a duration, the mode is permanent.
    void set_mode(Activity activity, RunMode mode, Seconds duration = {});

    // Each does nothing if the task has gone.
    void suspend(const TaskId& task);
    void resume(const TaskId& task);

    void reread_config();
    void quit();

private:
    std::string call(std::string_view request);
    void command(std::string_view request);
    void authenticate(const os::Path& folder);
    void act_on(const TaskId& task, std::string_view operation);

    os::Socket socket_;
};

}  // namespace retime::client
