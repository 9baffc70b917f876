// `--all`: one command for each of a host's clients in turn.
#include <fmt/core.h>

#include <algorithm>

#include "joint_probe.hpp"
#include "retime/os/clock.hpp"
#include "roster.hpp"
#include "watch_all.hpp"

namespace retime::commands {
namespace {

void require_one_client(Command command, const Options& options, const report::Report& blank) {
    if (command != move && options.svg_file.empty()) return;
    throw Error(Failure::usage,
                fmt::format("{} takes one client, and --all finds several",
                            options.svg_file.empty() ? blank.command : "--svg"),
                "choose one with --data-dir");
}

bool may_stop_a_client(Command command, const Options& options) {
    return !options.dry_run && command != status && command != history && command != doctor;
}

void share_one_probe(Command command, std::vector<Share>& shares, const Findings& unreachable) {
    const auto obstacle =
        probe_jointly(shares, unreachable, command == probe ? Occasion::asked : Occasion::needed);
    shares.front().options.shared_probe->has_other_devices = true;
    if (!obstacle) return;
    for (Share& share : shares) {
        if (command == probe) {
            share.report.error = obstacle;
        } else {
            share.report.findings.push_back(
                {FindingCode::probe_deferred, Severity::warning, obstacle->what(),
                 "unmeasured cards count at their nominal speeds until `probe --all` succeeds"});
        }
    }
}

// A section of the file needs to match on only one of the clients.
void drop_settings_matched_elsewhere(std::vector<report::Report>& reports) {
    std::map<std::string, std::size_t> misses;
    std::size_t readable = 0;
    for (const report::Report& report : reports) {
        std::size_t own = 0;
        for (const Finding& finding : report.findings) {
            if (finding.code == FindingCode::setting_unmatched) own = ++misses[finding.message];
        }
        if (own > 0 || !report.error) ++readable;
    }
    for (report::Report& report : reports) {
        std::erase_if(report.findings, [&](const Finding& finding) {
            return finding.code == FindingCode::setting_unmatched &&
                   misses[finding.message] < readable;
        });
    }
}

}  // namespace

std::vector<report::Report> for_every_client(Command command, const Options& options,
                                             const report::Report& blank) {
    const client::ClientList clients = census_with_roster(options.data_dir);
    const Findings unreachable = strays_of(clients);
    std::vector<Share> shares = shares_of(clients, options, blank);
    if (shares.empty() && !unreachable.empty()) {
        throw Error(Failure::no_data, unreachable.front().message, unreachable.front().remedy);
    }
    if (command == watch && !shares.empty()) return watch_all(options, blank);
    // The command itself knows what to do where there is no BOINC.
    if (shares.empty()) shares.push_back({options, blank});
    if (shares.size() > 1) require_one_client(command, options, blank);

    Findings& of_the_host = shares.front().report.findings = unreachable;
    if (may_stop_a_client(command, options)) {
        if (auto warning = enrol(clients.folders)) of_the_host.push_back(std::move(*warning));
        if ((command == probe || command == fix) && shares.size() + unreachable.size() > 1) {
            share_one_probe(command, shares, unreachable);
        }
    }

    const os::Credentials caller = os::acting_credentials();
    std::vector<report::Report> reports;
    for (Share& share : shares) {
        const os::ActingAs until_the_next_owner{caller};
        // A probe that failed has nothing more to do, but a fix can do without one.
        if (!share.report.error || command != probe) {
            share.report.error = failure_of([&] {
                os::throw_if_interrupted();
                command(share.options, share.report);
            });
        }
        reports.push_back(std::move(share.report));
    }
    drop_settings_matched_elsewhere(reports);
    return reports;
}

}  // namespace retime::commands
