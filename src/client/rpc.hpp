// The client's GUI RPC. It connects only to a socket that the given process owns.
#pragma once

#include <map>

#include "retime/client/client.hpp"
#include "retime/os/socket.hpp"

namespace retime::client {

class Rpc {
public:
    Rpc(const os::Process& client, const os::Path& data_dir, Seconds patience);

    ClientStatus status();
    std::vector<ActiveTask> active_tasks();
    std::vector<Project> projects();

    // Whether a scheduler request is under way.
    bool is_calling_server();

    // The preference that keeps paused CPU tasks from exiting.
    bool leaves_apps_in_memory();

    Preferences preferences();
    std::optional<WallTime> config_reread_at();

    // The tasks reported in about the last hour, failures too.
    std::map<TaskId, TaskEnd> reported_tasks();

    // Without a duration, the mode is permanent.
    void set_mode(Activity activity, RunMode mode, Seconds duration = {});

    // Each does nothing if the task has gone.
    void suspend(const TaskId& task);
    void resume(const TaskId& task);
    void resume_project(const std::string& url);

    void set_no_new_tasks(const std::string& url, bool is_set);
    ClientIdentity identity();
    std::string preferences_text();
    void reread_preferences();
    void reread_config();
    void quit();

private:
    std::string call(std::string_view request);
    void command(std::string_view request);
    void authenticate(const os::Path& data_dir);
    void act_on(const TaskId& target, std::string_view operation);

    os::Socket socket_;
};

}  // namespace retime::client
