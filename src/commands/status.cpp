// The commands that say how things stand: status, log and history.
#include <fmt/core.h>

#include <fstream>

#include "retime/commands/checks.hpp"
#include "retime/commands/measure.hpp"
#include "retime/commands/protection.hpp"
#include "retime/model/text.hpp"
#include "retime/model/url.hpp"
#include "retime/os/child.hpp"
#include "retime/plan/recording.hpp"

namespace retime::commands {

using report::Report;

namespace {

std::vector<const Project*> projects_called(const std::string& wanted, const Host& host) {
    std::vector<const Project*> projects;
    std::vector<std::string> names;
    for (const Project& project : host.projects) {
        names.push_back(project.name);
        if (wanted.empty() || project_key(wanted) == project_key(project.url) ||
            is_project_name(wanted, project.name)) {
            projects.push_back(&project);
        }
    }
    if (wanted.empty() || !projects.empty()) return projects;
    throw Error(Failure::usage, fmt::format("BOINC has no project called {}", wanted),
                names.empty() ? "it has no projects at all" : "it has " + listed(names));
}

}  // namespace

Report status(const Context& context, const Options& options) {
    return run_in_data_dir(context, options, Access::read_only, [&](DataDir& dir, Report& report) {
        report.restart_stats = restart_stats_of(dir);
        const client::ClientState state = dir.recover_and_read();
        const Host& host = state.host();
        report.devices = describe_cards(host.cards, dir.speeds);
        report.plan = plan_without_edits(dir, host);
        report.next_run_within = plan::next_fix_within(report.plan);
        Checks{}.run(dir, state, report);
        check_protection(dir, host, report);
    });
}

Report log(const Context& context, const Options& options) {
    return run_in_data_dir(context, options, Access::read_only, [&](DataDir& dir, Report& report) {
        if (dir.store.is_hidden()) {
            throw Error(Failure::permission, "the log cannot be read",
                        dir.store.findings().front().remedy);
        }
        report.events = dir.store.events();
        for (Event& event : report.events) event.data_dir = report.data_dir;
        report.client_was_running = context.client.process().has_value();
    });
}

Report list_projects(const Context& context, const Options& options) {
    return run_in_data_dir(context, options, Access::read_only, [&](DataDir&, Report& report) {
        const Host host = context.client.read_files(context.client.process().has_value()).host;
        report.projects.emplace();
        for (const Project& project : host.projects) {
            report.projects->push_back(
                {project.name, project.url, options.policy.for_project(project).project});
        }
    });
}

void write_chart(const std::vector<RunGroup>& groups, const Options& options) {
    if (options.svg_file.empty() || options.dry_run) return;
    const std::string chart = report::to_svg(groups, os::host_name());
    const os::AsRoot root;  // safe: the path is the caller's own choice
    if (!(std::ofstream{options.svg_file} << chart << std::flush)) {
        os::throw_errno("write", options.svg_file.native());
    }
}

Report history(const Context& context, const Options& options) {
    return run_in_data_dir(context, options, Access::read_only, [&](DataDir& dir, Report& report) {
        const client::ClientState state = dir.read();
        for (const Project* project : projects_called(options.history_project, state.host())) {
            std::ranges::move(plan::group_runs(*project), std::back_inserter(report.history));
        }
        write_chart(report.history, options);
    });
}

}  // namespace retime::commands
