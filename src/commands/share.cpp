#include "share.hpp"

#include <fmt/core.h>

namespace retime::commands {

std::vector<Share> shares_of(const boinc::Census& census, const Options& options,
                             const report::Report& blank) {
    std::vector<Share> shares;
    for (const os::Path& folder : census.folders) {
        Share& share = shares.emplace_back(Share{options, blank});
        share.options.data_folder = folder;
        share.report.data_folder = folder;
        // The user's commands stop and start one client.
        if (folder != census.given) share.options.supervisor = {};
    }
    return shares;
}

Findings strays_of(const boinc::Census& census) {
    Findings findings;
    for (const int pid : census.strays) {
        findings.push_back(
            {"client-not-handled", Severity::warning,
             fmt::format("the client with process id {} is left out, as its folder cannot be seen "
                         "from here or is not its own",
                         pid),
             "run as root, or name its folder with --data-dir"});
    }
    return findings;
}

}  // namespace retime::commands
