#include "parts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/client/extra_clients.hpp"
#include "retime/commands/event_log.hpp"
#include "retime/commands/split.hpp"
#include "retime/doctor/several_clients.hpp"
#include "retime/os/identity.hpp"

namespace retime::multi {
namespace {

using report::Report;

void add_split_report(commands::Command command, OneClient& main, Report& report) {
    const os::ActingAs until_it_is_read{os::acting_credentials()};
    const bool is_fix = command == commands::fix;
    const Report split =
        (is_fix ? commands::carry_on_split : commands::check_split)(main.context, main.options);
    report.parts = split.parts;
    if (!is_fix && command != commands::status && command != commands::doctor) return;
    add_findings(report.findings, split.findings);
    report.changed = report.changed || split.changed;
    report.restarted = report.restarted || split.restarted;
    if (split.error && (!report.error || report.error->failure() == Failure::deferred)) {
        report.error = split.error;
    }
}

Findings shared_records_among(std::list<OneClient>& clients) {
    std::map<os::Path, boinc::HostIdentity> identities;
    for (OneClient& one : clients) {
        const os::ActingAs until_it_is_read{os::acting_credentials()};
        // Its own report says why it cannot be read.
        failure_of([&] {
            os::act_as_owner_of(one.client->data_dir());
            const auto files = one.client->read_files(one.client->process().has_value());
            identities[files.folder] = boinc::identity_in(files.editable.state.text);
        });
    }
    return doctor::check_host_records(identities);
}

}  // namespace

bool is_split(const os::Path& data_dir) {
    bool has_record = false;
    failure_of([&] { has_record = os::name_exists(client::split_dir_of(data_dir)); });
    return has_record;
}

std::set<os::Path> with_extra_clients(std::set<os::Path> data_dirs) {
    std::vector<os::Path> extras;
    for (const os::Path& data_dir : data_dirs) {
        // The main client's report says why its extra clients cannot be listed.
        failure_of([&] {
            std::ranges::copy(client::extra_data_dirs(data_dir), std::back_inserter(extras));
        });
    }
    data_dirs.insert(extras.begin(), extras.end());
    return data_dirs;
}

os::Path main_client_among(const std::set<os::Path>& data_dirs) {
    std::set<os::Path> mains;
    for (const os::Path& data_dir : data_dirs) {
        mains.insert(client::main_dir_of(data_dir).value_or(data_dir));
    }
    if (mains.size() == 1) return *mains.begin();
    throw Error(Failure::usage, "split and join take one client, and --all finds several",
                "choose one with --data-dir");
}

void add_host_reports(commands::Command command, std::list<OneClient>& clients,
                      std::vector<Report>& reports) {
    if (command == commands::split || command == commands::join) return;
    auto report = reports.begin();
    for (OneClient& one : clients) {
        if (is_split(one.client->data_dir())) add_split_report(command, one, *report);
        ++report;
    }
    if (command == commands::doctor && clients.size() > 1) {
        add_findings(reports.front().findings, shared_records_among(clients));
    }
}

Report watch_split(const commands::Context& context, const commands::Options& options) {
    constexpr Seconds interval{30};
    constexpr Seconds interval_while_waiting{5};
    constexpr Seconds interval_after_failure{600};  // each try may restart a client
    const std::string data_dir = context.client.data_dir();
    Report total{.data_dir = data_dir};
    commands::News news;
    commands::EventLog log{context, options};
    while (!context.clock.is_interrupted()) {
        const Report pass = commands::carry_on_split(context, options);
        total.changed = total.changed || pass.changed;
        total.restarted = total.restarted || pass.restarted;
        if (context.clock.is_interrupted()) break;

        std::vector<Event> events =
            news.of({.client_was_running = true, .findings = pass.findings, .error = pass.error});
        // The main client's watcher tells whether it runs.
        std::erase_if(events, [](const Event& event) { return event.kind == EventKind::status; });
        log.queue(events);
        if (!events.empty() || log.is_behind()) log.add();
        events.insert(events.begin(), pass.events.begin(), pass.events.end());  // logged already
        for (Event& event : events) {
            event.data_dir = data_dir;
            context.events.emit(event);
        }
        context.events.finish_deliveries();
        failure_of([&] {  // a signal, which the loop sees for itself
            context.clock.wait(pass.error            ? interval_after_failure
                               : pass.has_steps_left ? interval_while_waiting
                                                     : interval);
        });
    }
    return total;
}

}  // namespace retime::multi
