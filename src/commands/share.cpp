#include "share.hpp"

#include <fmt/core.h>

namespace retime::commands {

std::vector<Share> shares_of(const client::ClientList& clients, const Options& options,
                             const report::Report& blank) {
    std::vector<Share> shares;
    for (const os::Path& folder : clients.folders) {
        Share& share = shares.emplace_back(Share{options, blank});
        share.options.data_dir = folder;
        share.report.data_dir = folder;
        // The user's commands stop and start one client.
        if (folder != clients.given) share.options.supervisor = {};
    }
    return shares;
}

Findings strays_of(const client::ClientList& clients) {
    Findings findings;
    for (const int pid : clients.unreachable) {
        findings.push_back(
            {FindingCode::client_not_handled, Severity::warning,
             fmt::format("the client with process id {} is left out, as its folder cannot be seen "
                         "from here or is not its own",
                         pid),
             "run as root, or name its folder with --data-dir"});
    }
    return findings;
}

}  // namespace retime::commands
