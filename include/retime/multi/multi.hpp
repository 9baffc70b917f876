// Finds the clients that a run is for, and gives each its command. One client is a list of one,
// and a split host is a list of its parts.
#pragma once

#include "retime/commands/commands.hpp"

namespace retime::multi {

// A Context, but for the client.
struct Seams {
    std::function<std::unique_ptr<client::Client>(const os::Path&, const client::ServiceCommands&)>
        client_in;
    probe::Prober& prober;
    os::Clock& clock;
    Events& events;
    client::Launcher& launcher = client::system_launcher();
};

// Gives a report for each client, and at least one. One client's failure is in its own report, and
// does not stop the rest. Throws if the clients cannot be told.
std::vector<report::Report> run(commands::Command command, const Seams& seams,
                                const commands::Options& options);

// The same, for these folders. `unreachable` tells of other clients, which cannot be paused.
std::vector<report::Report> run_in(const std::vector<os::Path>& data_dirs,
                                   const Findings& unreachable, commands::Command command,
                                   const Seams& seams, const commands::Options& options);

}  // namespace retime::multi
