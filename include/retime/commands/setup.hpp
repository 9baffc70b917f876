// `setup`: from a new installation to a protected host. It is made of other commands, and so is for
// all the clients that they are for.
#pragma once

#include "retime/client/watcher_service.hpp"
#include "retime/commands/commands.hpp"

namespace retime::commands {

struct SetupContext {
    // Runs a command on each client.
    std::function<std::vector<report::Report>(Command, const Options&)> run;
    client::WatcherService& service;
    os::Clock& clock;
    Events& events;

    // The keys of the settings that are not from the file that the service reads.
    std::set<std::string> passing_settings;
};

// A report for each client. Outside a dry run, it has an error unless that client is protected.
std::vector<report::Report> setup(const SetupContext& context, const Options& options);

}  // namespace retime::commands
