// What a restart can cost a running client: its apps' unsaved work, and its cards.
#pragma once

#include "retime/client/client.hpp"
#include "retime/os/process.hpp"

namespace retime::client {

// Fills Progress::on_stop of each started task.
void add_stop_losses(boinc::DataDirFiles& files, const os::Process& client);

// An app that a signal could catch in the middle of saving its work.
struct SavingApp {
    os::Process process;
    bool is_slow = false;  // it saves a virtual machine, and so is certain to be caught
};

std::vector<SavingApp> saving_apps(const os::Process& client, const os::Path& data_dir,
                                   const std::vector<ActiveTask>& tasks);

// A client finds its cards once, as it starts. After a driver upgrade the running client works on,
// while a new one would find none until the next boot. So this has the client's own program look
// for cards, as its user and in its environment, and throws unless it finds all that are in use.
// It does nothing where a new client's view cannot be had, as of a client in a container.
void require_same_cards(const os::Process& client, const boinc::DataDirFiles& files,
                        ServiceKind service);

}  // namespace retime::client
