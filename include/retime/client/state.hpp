// One reading of a client: its files, and what only a running client knows.
#pragma once

#include <set>
#include <tuple>

#include "retime/client/client.hpp"

namespace retime::client {

struct ClientState {
    boinc::DataDirFiles files;  // its host has the running tasks' progress and cards
    std::optional<ClientProcess> process;

    // With this, the rest is empty. The files are enough to tell whether anything is needed.
    std::optional<Error> rpc_failure;
    std::vector<ActiveTask> active;
    std::map<TaskId, TaskEnd> reported;
    bool is_calling_server = false;

    const Host& host() const { return files.host; }
};

ClientState read_state(Client& client);

// What a cheap poll compares with, to tell when the client is worth reading again.
class Poll {
public:
    Poll() = default;

    // With `closely`, a checkpoint and a call to a server count too.
    Poll(const ClientState& state, bool closely);

    // Whether a task has started or ended since, or the client has stopped answering.
    bool sees_change(Client& client) const;

private:
    using Tasks = std::set<std::tuple<TaskId, int, Seconds>>;
    Tasks tasks_in(const std::vector<ActiveTask>& active) const;

    bool closely_ = false;
    bool is_calling_server_ = false;
    Tasks tasks_;
};

void add_live_progress(Host& host, const std::vector<ActiveTask>& running);

// The running tasks that have more than one card to land on.
std::vector<GpuAssignment> gpu_assignments_of(const Host& host,
                                              const std::vector<ActiveTask>& running);

bool runs_on_gpu(const Host& host, const TaskId& id);

}  // namespace retime::client
