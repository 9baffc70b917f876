#include "retime/client/state.hpp"

#include <algorithm>

namespace retime::client {
namespace {

bool is_invented(const ActiveTask& active, const Project& project, const Task& task) {
    return InventedProgress::of(project, task).fits(active.elapsed, active.fraction_done);
}

// From 8.2 the invented curve keeps to the estimate that the task started with, so it gives away
// the limit in force. A late checkpoint without progress shows that it is the curve. `task` is as
// on disk.
std::optional<Seconds> limit_behind_the_curve(const ActiveTask& active, const Project& project,
                                              const Task& task, const ClientVersion& client) {
    const Progress& saved = *task.progress;
    if (client < ClientVersion{8, 2, 0} || saved.fraction_saved > 0 || active.fraction_done <= 0 ||
        saved.saved < std::max(InventedProgress::begins_after, active.elapsed * 0.9)) {
        return std::nullopt;
    }
    const Workunit& workunit = project.workunits[task.workunit];
    const Seconds then = InventedProgress::through(active.elapsed, active.fraction_done).estimate;
    const double change = then / InventedProgress::of(project, task).estimate;
    const bool is_credible = change > 0.1 && change < 10;
    if (!is_credible || is_invented(active, project, task)) return std::nullopt;
    return then * (workunit.bound.value.value / workunit.estimate.value);
}

// No file says so. But any other task that has done part of its work shows some time left.
bool is_sporadic(const ActiveTask& active, const ClientVersion& client) {
    return client >= first_with_sporadic_apps && active.shows_no_time_left && !active.finished &&
           active.fraction_done > 0 && active.fraction_done < 0.99;
}

// The client names no device where its vendor has only one in use.
std::optional<int> only_card(const Host& host, const Resources& resources) {
    const auto is_candidate = [&](const Card& card) {
        return card.id.vendor == resources.vendor && card.use == CardUse::used;
    };
    if (std::ranges::count_if(host.cards, is_candidate) != 1) return std::nullopt;
    return std::ranges::find_if(host.cards, is_candidate)->id.device_num;
}

}  // namespace

ClientState read_state(Client& client) {
    auto process = client.process();
    ClientState state{client.read_files(process.has_value()), std::move(process)};
    if (!state.process) return state;
    try {
        auto active = client.active_tasks();
        state.reported = client.reported_tasks();
        state.is_calling_server = client.is_calling_server();
        state.active = std::move(active);
    } catch (const Error& error) {
        state.rpc_failure = error;
    }
    add_live_progress(state.files.host, state.active);
    return state;
}

Poll::Poll(const ClientState& state, bool closely)
    : closely_(closely),
      is_calling_server_(state.is_calling_server),
      tasks_(tasks_in(state.active)) {}

bool Poll::sees_change(Client& client) const {
    try {
        return tasks_in(client.active_tasks()) != tasks_ ||
               (closely_ && client.is_calling_server() != is_calling_server_);
    } catch (const Error&) {
        return true;
    }
}

Poll::Tasks Poll::tasks_in(const std::vector<ActiveTask>& active) const {
    Tasks tasks;
    for (const ActiveTask& task : active) {
        if (!task.in_memory || (closely_ && !task.scheduled)) continue;
        tasks.emplace(task.id, task.pid, closely_ ? task.saved : Seconds{});
    }
    return tasks;
}

void add_live_progress(Host& host, const std::vector<ActiveTask>& running) {
    for (const ActiveTask& active : running) {
        with_task(host, active.id, [&](const Project& project, Task& task) {
            Progress& progress = task.progress ? *task.progress : task.progress.emplace();
            const auto old_limit =
                limit_behind_the_curve(active, project, task, host.client_version);
            progress.slot = active.slot;
            progress.elapsed = active.elapsed;
            progress.saved = std::max(progress.saved, active.saved);
            if (old_limit > active.elapsed) progress.limit_in_force = old_limit;
            if (!old_limit && !is_invented(active, project, task)) {
                progress.fraction_done = active.fraction_done;
                progress.fraction_done_at = active.elapsed;
                progress.is_sporadic = is_sporadic(active, host.client_version);
            }
            if (!active.in_memory) return;
            progress.is_executing = active.busy;
            progress.in_this_process = active.process_age.value_or(active.elapsed);
            progress.card = active.cards.empty() ? only_card(host, project.resources_of(task))
                                                 : active.cards.front();
        });
    }
}

std::vector<GpuAssignment> gpu_assignments_of(const Host& host,
                                              const std::vector<ActiveTask>& running) {
    std::vector<GpuAssignment> assignments;
    for (const ActiveTask& active : running) {
        if (!active.in_memory || !active.scheduled || active.cards.empty()) continue;
        with_task(host, active.id, [&](const Project& project, const Task& task) {
            const Resources& resources = project.resources_of(task);
            if (!resources.vendor) return;
            assignments.push_back({active.id, project.versions[task.version].app, *resources.vendor,
                                   resources.gpus, active.cards});
        });
    }
    return assignments;
}

bool runs_on_gpu(const Host& host, const TaskId& id) {
    bool on_gpu = false;
    with_task(host, id, [&](const Project& project, const Task& task) {
        on_gpu = project.resources_of(task).gpus > 0;
    });
    return on_gpu;
}

}  // namespace retime::client
