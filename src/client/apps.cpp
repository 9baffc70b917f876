// A running client's apps, and what its stop does to them.
#include <algorithm>

#include "restart_costs.hpp"
#include "retime/boinc/wrappers.hpp"

namespace retime::client {
namespace {

using boinc::OnQuit;

// Docker's containers belong to its daemon. Podman's hang from a `conmon` that may sit in the
// client's own service, and systemd kills all that is left in a service that stops.
bool containers_end_with(const os::Process& client) {
    const std::string group = client.control_group();
    if (!group.ends_with(".service")) return false;
    return std::ranges::any_of(os::Process::all(), [&](const os::Process& process) {
        return process.name() == "conmon" &&
               (process.control_group() + '/').starts_with(group + '/');
    });
}

OnStop on_stop(OnQuit on_quit, const os::Process& client) {
    switch (on_quit) {
        case OnQuit::returns_to_checkpoint: break;
        case OnQuit::starts_afresh: return OnStop::loses_all;
        case OnQuit::saves_its_machine: return OnStop::loses_nothing;
        case OnQuit::pauses_its_container:
            return containers_end_with(client) ? OnStop::loses_all : OnStop::loses_nothing;
    }
    return OnStop::returns_to_checkpoint;
}

}  // namespace

void add_stop_losses(boinc::DataDirFiles& files, const os::Process& client) {
    for (Project& project : files.host.projects) {
        for (Task& task : project.tasks) {
            if (!task.progress || task.finished) continue;
            task.progress->on_stop = on_stop(
                boinc::on_quit(files.folder, task.progress->slot, project.versions[task.version]),
                client);
        }
    }
}

// By their folders, as the pids that a client in a container tells are not ours.
std::vector<SavingApp> saving_apps(const os::Process& client, const os::Path& data_dir,
                                   const std::vector<ActiveTask>& tasks) {
    std::vector<os::Process> children = os::Process::all();
    std::erase_if(children,
                  [&](const os::Process& other) { return other.parent() != client.id().pid; });
    std::vector<SavingApp> apps;
    for (const ActiveTask& task : tasks) {
        const bool is_slow = boinc::on_quit(data_dir, task.slot) == OnQuit::saves_its_machine;
        // An ordinary app that is paused in memory is not saving, and would not hear a quit.
        if (!task.busy && !(task.in_memory && is_slow)) continue;
        const auto slot = os::status_of(data_dir / "slots" / std::to_string(task.slot));
        for (const os::Process& child : children) {
            if (slot && child.works_in(*slot)) apps.push_back({child, is_slow});
        }
    }
    return apps;
}

}  // namespace retime::client
