#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "output.hpp"
#include "retime/cli/cli.hpp"
#include "retime/cli/settings.hpp"
#include "retime/commands/data_dir.hpp"
#include "retime/commands/setup.hpp"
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

// BOINC need not be there, and a file that is being drafted need not have its owner and mode yet.
report::Report show_configuration(const Configuration& configuration, const multi::Seams& seams) {
    report::Report shown{.settings = configuration.listing};
    if (const auto& unsafe_reason = configuration.unsafe_reason) {
        shown.findings.push_back(
            {FindingCode::config_unsafe, Severity::warning, unsafe_reason->what(),
             "every other command refuses the file until you " + unsafe_reason->remedy()});
    }
    commands::Options options = configuration.options;
    if (options.output.json && options.policy.projects.empty()) return shown;
    options.dry_run = true;
    options.speeds.given.clear();
    options.speeds.configured.clear();
    failure_of([&] {
        Host host;
        std::vector<report::ShownProject> projects;
        for (const report::Report& report : multi::run(commands::list_projects, seams, options)) {
            if (!report.projects) return;
            for (const report::ShownProject& project : *report.projects) {
                if (std::ranges::count(host.projects, project.url, &Project::url) > 0) continue;
                host.projects.push_back({project.url, project.name});
                projects.push_back(project);
            }
        }
        shown.projects = std::move(projects);
        add_findings(shown.findings, commands::unmatched_settings(options, host));
    });
    return shown;
}

// The keys of the settings that the watcher's service would not have.
std::set<std::string> passing_settings(const std::vector<report::ShownSetting>& listing) {
    using report::SettingSource;
    const bool has_usual_file =
        listing.front().source == SettingSource::built_in ||
        listing.front().value == report::SettingValue{std::string{usual_config_file}};
    std::set<std::string> keys;
    for (const report::ShownSetting& setting : listing) {
        if (setting.source > (has_usual_file ? SettingSource::file : SettingSource::built_in)) {
            keys.insert(setting.key);
        }
    }
    for (const char* of_no_use_to_it : {"config", "wait", "horizon"}) keys.erase(of_no_use_to_it);
    return keys;
}

std::vector<report::Report> reports_of(const Invocation& invocation,
                                       const Configuration& configuration,
                                       const multi::Seams& seams) {
    if (invocation.name == "config") return {show_configuration(configuration, seams)};
    if (configuration.unsafe_reason) throw Error{*configuration.unsafe_reason};
    const auto run_on_each = [&](commands::Command command, const commands::Options& options) {
        return multi::run(command, seams, options);
    };
    if (invocation.name != "setup") return run_on_each(invocation.command, configuration.options);
    const auto service = client::real_watcher_service();
    return commands::setup(
        {run_on_each, *service, seams.clock, seams.events, passing_settings(configuration.listing)},
        configuration.options);
}

// Only here are the real clock, clients and probe programs chosen.
std::vector<report::Report> run_command(const Invocation& invocation,
                                        const Configuration& configuration) {
    const commands::Options& options = configuration.options;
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
        reports_of(invocation, configuration, {make_client, prober, os::system_clock(), events});
    events.finish_deliveries();
    if (auto failure = events.delivery_failure()) add_finding(reports.front().findings, *failure);
    for (report::Report& report : reports) {
        report.command = invocation.name;
        report.dry_run = options.dry_run;
        report.verbose = output.verbose;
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
        // A script or a monitor is told by a finding what is missing.
        options.needs_all_the_facts =
            invocation.name == "doctor" || invocation.name == "setup" ||
            (!options.output.json && options.output.format == commands::Format::text);
        const Configuration configuration =
            configure(options, invocation.settings, invocation.config_file, os::own_environment());
        options = configuration.options;
        std::vector<report::Report> reports = run_command(invocation, configuration);
        for (report::Report& one : reports) advise_sudo(one, arguments);
        exit_code = deliver(reports, options);
    });
    if (failure) report.error = failure;
    advise_sudo(report, arguments);
    return exit_code ? *exit_code : deliver({&report, 1}, options);
}

}  // namespace retime::cli
