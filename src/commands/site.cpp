#include "site.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/client/discovery.hpp"
#include "retime/client/live.hpp"
#include "retime/model/url.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/lock.hpp"
#include "retime/plan/recording.hpp"
#include "roster.hpp"

namespace retime::commands {
namespace {

os::Descriptor enter(const os::Path& folder, Access access, report::Report& report) {
    report.data_dir = folder;
    os::act_as_owner_of(folder);
    if (access == Access::look) return {};
    if (!os::acts_as_owner_of(folder)) {
        throw Error(Failure::permission, fmt::format("{} belongs to another user", folder.native()),
                    "run as root or as the folder's owner");
    }
    auto lock = os::lock_folder(folder);
    if (!lock) {
        throw Error(Failure::deferred,
                    fmt::format("another run holds the lock on {}", folder.native()),
                    "try again when it has finished");
    }
    return std::move(*lock);
}

void add_process_ages(std::vector<client::ActiveTask>& active, const os::Process& client) {
    for (client::ActiveTask& task : active) {
        const auto process = os::Process::find(task.pid);
        if (process && process->parent() == client.id().pid) {
            task.process_age = os::now() - process->started();
        }
    }
}

// One file may serve a whole fleet, and a card may die, so neither is a reason to protect nothing.
Findings unmatched_settings(const Options& options, const Host& host) {
    Findings findings;
    for (const plan::Policy& policy : options.policy.projects) {
        if (std::ranges::any_of(host.projects, [&](const Project& project) {
                return project_key(project.url) == project_key(policy.project);
            })) {
            continue;
        }
        findings.push_back(
            {FindingCode::setting_unmatched, Severity::warning,
             fmt::format("[project {}] matches no attached project, so it has no effect",
                         policy.project),
             "check its URL against `boinccmd --get_project_status`"});
    }
    for (const CardId card : options.configured_cards) {
        if (std::ranges::count(host.cards, card, &Card::id) > 0) continue;
        findings.push_back(
            {FindingCode::setting_unmatched, Severity::warning,
             fmt::format("a speed is set for {}, but BOINC has no such card", to_string(card)),
             "check every speed in `boinc-retime config`, as cards may have changed numbers"});
    }
    return findings;
}

}  // namespace

Site::Site(const Options& chosen, report::Report& record, const os::Path& data_dir, Access access)
    : options(chosen),
      report(record),
      folder(data_dir),
      lock_(enter(folder, access, record)),
      store(folder, access == Access::look ? store::Access::read_only : store::Access::read_write),
      progress(!chosen.quiet) {
    report.min_headroom = options.policy.min_headroom;
    if (access == Access::change && !options.data_dir && !client::is_usual_place(folder)) {
        if (auto warning = enrol({folder})) note(std::move(*warning));
    }
    add_findings(report.findings, store.findings());
    if (access == Access::look && store.open_journal()) {
        note({FindingCode::run_unfinished, Severity::warning,
              "a run is under way, or one died before it had put the client back",
              "the next fix, undo or probe finishes it"});
    }
}

View Site::observe() {
    auto client = client::find_client(folder);
    View view{boinc::read_data_dir(folder, client.has_value()), std::move(client)};
    report.client_was_running = view.client.has_value();
    client_started_ = view.client ? view.client->started() : os::now();
    for (const Finding& finding : view.snapshot.findings) note(finding);
    for (const Finding& finding : unmatched_settings(options, view.snapshot.host)) note(finding);
    try {
        if (view.client) {
            view.active = view.rpc.emplace(*view.client, folder).active_tasks();
            view.reported = view.rpc->reported_tasks();
            add_process_ages(view.active, *view.client);
        }
    } catch (const Error& error) {
        // The files are enough to tell whether anything is needed.
        view.rpc.reset();
        view.rpc_failure = error;
    }
    add_runs(view.snapshot.host, view.active, view.reported);
    return view;
}

void Site::add_runs(Host& host, const std::vector<client::ActiveTask>& active,
                    const std::map<TaskId, TaskEnd>& reported) {
    client::add_live_progress(host, active);
    fresh_runs_.clear();
    for (Project& project : host.projects) {
        project.runs = store.runs_of(project.url);
        for (TaskRun& run :
             plan::record_runs(project, host.cards, reported, client_started_, os::now())) {
            fresh_runs_.emplace(project.url, std::move(run));
        }
    }
}

void Site::keep_runs() {
    try {
        store.keep_runs(fresh_runs_, plan::runs_kept);
    } catch (const Error& error) {
        // Statistics are no reason to leave a task unprotected.
        note({FindingCode::runs_not_recorded, Severity::warning, error.what(), error.remedy()});
    }
}

void Site::record_success() {
    try {
        if (!options.dry_run) store.record_success(os::now());
    } catch (const Error& error) {
        note({FindingCode::success_not_recorded, Severity::warning, error.what(), error.remedy()});
    }
}

void Site::note(Finding finding) {
    if (std::ranges::count(report.findings, finding.message, &Finding::message) == 0) {
        report.findings.push_back(std::move(finding));
    }
}

os::Path require_data_folder(const Options& options) {
    if (const auto folder = find_data_folder(options.data_dir)) return *folder;
    throw Error(Failure::no_data, "no BOINC data folder was found", "name it with --data-dir");
}

}  // namespace retime::commands
