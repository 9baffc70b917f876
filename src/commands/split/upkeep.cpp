// What the other commands do for a split host: say what is amiss, and take the steps that are due.
#include <fmt/core.h>

#include <algorithm>

#include "retime/client/extra_clients.hpp"
#include "retime/commands/split.hpp"
#include "retime/os/identity.hpp"
#include "split_host.hpp"

namespace retime::commands {
namespace {

constexpr const char* mend_it =
    "`sudo boinc-retime split --yes` mends that, and so do `fix` and the watcher";

struct SeenClient {
    std::string name;  // as in Part
    bool is_running = false;
    boinc::DataDirFiles files;
};

SeenClient look_at(client::Client& client, std::string name) {
    const bool is_running = client.process().has_value();
    return {std::move(name), is_running, client.read_files(is_running)};
}

std::optional<Finding> check_card(const Card& card, const std::string& owner,
                                  const std::vector<SeenClient>& clients) {
    std::vector<const SeenClient*> users;
    for (const SeenClient& client : clients) {
        if (!client.files.config.ignored.contains(card.id)) users.push_back(&client);
    }
    const auto finding = [&](FindingCode code, std::string_view what,
                             std::string remedy = mend_it) {
        return Finding{code, Severity::warning, fmt::format("{} {}", label_of(card), what),
                       std::move(remedy)};
    };
    if (users.size() > 1) {
        return finding(FindingCode::card_in_two_clients,
                       "is given to two clients, so its tasks may take twice as long");
    }
    if (users.empty()) return finding(FindingCode::card_in_no_client, "is idle: no client has it");
    const SeenClient& user = *users.front();
    if (user.name != owner) {
        return finding(FindingCode::split_unfinished,
                       "is not yet with the client that is to have it");
    }
    if (!user.is_running && clients.front().is_running) {
        return finding(FindingCode::card_in_no_client, "is idle: its client is not running");
    }
    if (user.is_running && std::ranges::count(user.files.host.cards, card.id, &Card::id) == 0) {
        return finding(FindingCode::card_in_no_client,
                       "is idle: its client did not find it when it started",
                       "`sudo boinc-retime doctor` looks for the cause");
    }
    return std::nullopt;
}

void check_parts(const Context& context, const SplitRecord& record, report::Report& report) {
    const os::Path& main_dir = context.client.data_dir();
    std::vector<SeenClient> clients{look_at(context.client, "")};
    const CardOwners owners{record, clients.front().files, context.client.config_text()};
    report.parts = parts_of(record, owners, main_dir);
    report.client_was_running = clients.front().is_running;
    if (record.is_joining) {
        return add_finding(
            report.findings,
            {FindingCode::split_unfinished, Severity::warning,
             "the host is on its way back to one client",
             "`sudo boinc-retime join --yes` finishes that, or says what it waits for"});
    }
    for (const ExtraClient& extra : record.extras) {
        const os::Path data_dir = client::split_dir_of(main_dir) / extra.name;
        if (extra.is_online && os::name_exists(data_dir)) {
            clients.push_back(look_at(*context.launcher.client_in(data_dir), extra.name));
        }
        if (!owners.of(extra.name).empty()) continue;
        report.findings.push_back(
            {FindingCode::card_not_seen_by_client, Severity::warning,
             fmt::format("BOINC finds no {} any more, so the tasks in {} cannot run",
                         extra.kind.name, data_dir.native()),
             "put the card back. If it has gone for good, run `sudo boinc-retime join --yes`"});
    }
    for (const Card& card : owners.cards) {
        if (auto finding = check_card(card, owners.owners.at(card.id), clients)) {
            report.findings.push_back(std::move(*finding));
        }
    }
}

report::Report take_due_steps(const Context& context, const Options& options, Access access) {
    return run_in_data_dir(context, options, access, [&](DataDir& dir, report::Report& report) {
        const os::Path& main_dir = context.client.data_dir();
        if (!os::name_exists(client::split_record_of(main_dir))) return;
        // A client that the user stopped is left alone, and a rescue comes first.
        if (!context.client.process() || dir.store.open_journal()) return;
        for (const os::Path& data_dir : client::extra_data_dirs(main_dir)) {
            if (store::Store{data_dir, Access::read_only}.open_journal()) return;
        }
        SplitHost host{dir, read_record(main_dir).value(), report};
        host.read();
        host.take_steps(host.record.is_joining ? next_join_step : next_split_step);
    });
}

}  // namespace

report::Report check_split(const Context& context, const Options&) {
    const os::Path& main_dir = context.client.data_dir();
    report::Report report{.data_dir = main_dir};
    const auto failure = failure_of([&] {
        os::act_as_owner_of(main_dir);
        if (const auto record = read_record(main_dir)) check_parts(context, *record, report);
    });
    if (failure) {
        report.findings.push_back(
            {FindingCode::split_unfinished, Severity::warning,
             std::string{"it is not known which client has which card: "} + failure->what(),
             failure->remedy()});
    }
    return report;
}

report::Report carry_on_split(const Context& context, const Options& options) {
    Options at_once = options;
    at_once.restart.wait = {};
    at_once.matches_settings = false;
    report::Report steps = take_due_steps(context, at_once, Access::read_only);
    if (steps.has_steps_left && !steps.error && !options.dry_run) {
        steps = take_due_steps(context, at_once, Access::read_write);
        log_events(context, options, steps);
    }

    report::Report report = check_split(context, options);
    report.events = std::move(steps.events);
    report.changed = steps.changed;
    report.restarted = steps.restarted;
    report.has_steps_left = steps.has_steps_left;
    if (steps.changed) add_findings(report.findings, steps.findings);
    if (steps.error && steps.error->failure() == Failure::deferred) {
        report.findings.push_back({.code = FindingCode::split_unfinished,
                                   .severity = Severity::info,
                                   .message = steps.error->what(),
                                   .remedy = steps.error->remedy(),
                                   .subject = "wait"});
    } else {
        report.error = steps.error;
    }
    return report;
}

bool is_draining(const os::Path& data_dir) {
    std::optional<SplitRecord> record;
    failure_of([&] { record = read_record(data_dir); });  // check_split reports any damage
    return record && !record->edits.drain.empty();
}

}  // namespace retime::commands
