// One client's part in `--all`.
#pragma once

#include "retime/client/discovery.hpp"
#include "retime/commands/commands.hpp"

namespace retime::commands {

struct Share {
    Options options;
    report::Report report;
};

// One for each of the census's folders.
std::vector<Share> shares_of(const client::ClientList& clients, const Options& options,
                             const report::Report& blank);

// Tells of the clients that are in none of them.
Findings strays_of(const client::ClientList& clients);

}  // namespace retime::commands
