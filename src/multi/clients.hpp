// A host's clients under `--all` or after `split`, each with the options that apply to it.
#pragma once

#include <list>

#include "retime/client/discovery.hpp"
#include "retime/multi/multi.hpp"

namespace retime::multi {

struct OneClient {
    OneClient(const os::Path& data_dir, const Seams& seams, commands::Options for_all);

    commands::Options options;
    std::unique_ptr<client::Client> client;
    commands::Context context;
    report::Report earlier;  // what came of the steps before its command
};

// Gives each client the settings that are for its own projects and cards, the cards under its own
// numbers. Returns the findings for settings that match no client. Throws if --speed is ambiguous.
Findings share_out_settings(std::list<OneClient>& clients, const commands::Options& options);

Findings unreachable_clients(const client::ClientList& clients);

// For `watch`, on every client or on the host of `data_dir`. Once there are several clients, each
// has a process of its own, as a restart can take minutes. Takes on clients as they appear. Returns
// when it is sent a signal, or can watch none of them.
std::vector<report::Report> watch_all(const Seams& seams, const commands::Options& options);
std::vector<report::Report> watch_host(const os::Path& data_dir, const Seams& seams,
                                       const commands::Options& options);

}  // namespace retime::multi
