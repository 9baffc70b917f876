#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "output.hpp"
#include "retime/cli/cli.hpp"
#include "retime/cli/settings.hpp"
#include "retime/multi/multi.hpp"
#include "retime/os/child.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/identity.hpp"
#include "retime/probe/programs.hpp"
#include "retime/report/log.hpp"
#include "retime/watch/notifier.hpp"

namespace retime::cli {
namespace {

// Otherwise a file that we open could get one of these numbers, and our output with it.
void occupy_standard_streams() {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
        if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
    }
}

// A file that is being drafted need not have its owner and mode yet.
void show_configuration(const Configuration& configuration, report::Report& report) {
    report.settings = configuration.listing;
    if (const auto& unsafe_reason = configuration.unsafe_reason) {
        report.findings.push_back(
            {FindingCode::config_unsafe, Severity::warning, unsafe_reason->what(),
             "every other command refuses it until you " + unsafe_reason->remedy()});
    }
}

// Whatever it was that someone else's folder refused, the cure is the same.
void advise_sudo(report::Report& report, const std::vector<std::string>& arguments) {
    if (!report.error || report.error->failure() != Failure::permission || os::started_as_root()) {
        return;
    }
    bool is_owner = false;
    failure_of([&] { is_owner = os::acts_as_owner_of(report.data_dir); });
    if (is_owner) return;
    std::erase_if(report.findings, [](const Finding& finding) {
        return finding.code == FindingCode::records_unreadable;
    });
    // The options are not repeated, as one may hold a password.
    report.error =
        Error(Failure::permission, report.error->what(),
              fmt::format("Nothing was changed. Run it with sudo: sudo boinc-retime {}{}",
                          report.command, arguments.size() > 1 ? " ..." : ""));
}

// Only here are the real clock, clients and probe programs chosen.
std::vector<report::Report> run_command(const Invocation& invocation,
                                        const commands::Options& options) {
    const commands::OutputOptions& output = options.output;
    const bool is_watcher = invocation.name == "watch";
    report::Log log{!output.quiet && !is_watcher, !output.quiet && !output.json && is_watcher};
    watch::Notifier events{log, options.notify_command};
    probe::Programs prober{options.speeds.probe_dir, options.speeds.probe_timeout};
    // A monitor gives its check ten seconds, and the files alone tell most of what it asks.
    const Seconds patience = invocation.name == "status" ? Seconds{7} : client::usual_patience;
    const auto make_client = [&](const os::Path& data_dir,
                                 const client::ServiceCommands& commands) {
        return client::real_client(data_dir, commands, patience);
    };
    std::vector<report::Report> reports =
        multi::run(invocation.command, {make_client, prober, os::system_clock(), events}, options);
    events.finish_deliveries();
    if (auto failure = events.delivery_failure()) add_finding(reports.front().findings, *failure);
    for (report::Report& report : reports) {
        report.command = invocation.name;
        report.dry_run = options.dry_run;
    }
    return reports;
}

}  // namespace

int run(const std::vector<std::string>& arguments) {
    occupy_standard_streams();
    os::catch_interruptions();
    report::Report report;
    // A script that asks for JSON gets it even when the rest of its command line is wrong.
    commands::Options options{.output = {.json = std::ranges::count(arguments, "--json") > 0,
                                         .format = format_asked_for(arguments)}};
    std::optional<int> exit_code;  // of a run that has printed its own output
    const auto failure = failure_of([&] {
        const Invocation invocation = parse(arguments);
        if (invocation.name.empty()) {
            exit_code = write_to(stdout, invocation.help) ? 0 : static_cast<int>(Failure::io);
            return;
        }
        options = invocation.options;
        report.command = invocation.name;
        report.dry_run = options.dry_run;
        const Configuration configuration =
            configure(options, invocation.settings, invocation.config_file, os::own_environment());
        options = configuration.options;
        // A script or a monitor is told by a finding what is missing.
        options.needs_all_the_facts =
            invocation.name == "doctor" ||
            (!options.output.json && options.output.format == commands::Format::text);
        if (!invocation.command) {
            show_configuration(configuration, report);
        } else if (configuration.unsafe_reason) {
            throw Error{*configuration.unsafe_reason};
        } else {
            std::vector<report::Report> reports = run_command(invocation, options);
            for (report::Report& one : reports) advise_sudo(one, arguments);
            exit_code = deliver(reports, options);
        }
    });
    if (failure) report.error = failure;
    advise_sudo(report, arguments);
    return exit_code ? *exit_code : deliver({&report, 1}, options);
}

}  // namespace retime::cli
