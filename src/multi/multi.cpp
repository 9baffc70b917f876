#include "retime/multi/multi.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "clients.hpp"
#include "known_data_dirs.hpp"
#include "parts.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/commands/measure.hpp"
#include "retime/commands/split.hpp"
#include "retime/watch/watch.hpp"

namespace retime::multi {
namespace {

using commands::Command;
using commands::Options;
using report::Report;

bool splits_or_joins(Command command) {
    return command == commands::split || command == commands::join;
}

bool may_stop_a_client(Command command, const Options& options) {
    if (splits_or_joins(command) && !options.split.confirmed) return false;
    return !options.dry_run && command != commands::status && command != commands::history &&
           command != commands::log && (command != commands::doctor || options.apply) &&
           (command != commands::move || options.move.confirmed);
}

// Enters every client's folder at once, for as long as the cards are measured.
class JointMeasurement {
public:
    JointMeasurement(std::list<OneClient>& clients, commands::Cards which) : which_(which) {
        for (OneClient& one : clients) enter(one);
    }

    // Gives the reason if a measurement was wanted and could not be had.
    std::optional<Error> run(const Findings& unreachable) {
        std::vector<commands::ClientToPause> to_pause;
        for (Entered& entered : entered_) to_pause.push_back({entered.dir, entered.owner});
        auto obstacle = failure_of([&] {
            if (!choose_cards()) return;
            if (!unreachable.empty()) {
                throw Error(Failure::unavailable,
                            "to measure the cards, every client has to pause, but " +
                                unreachable.front().message,
                            unreachable.front().remedy);
            }
            if (unpausable_) throw Error{*unpausable_};
            commands::measure(to_pause);
        });
        for (; !entered_.empty(); entered_.pop_front()) {
            Entered& entered = entered_.front();
            const os::ActingAs owner{entered.owner};
            if (obstacle) entered.dir.speeds.skip_chosen(obstacle->what());
            entered.client.context.measured = entered.dir.speeds.found();
            entered.dir.report_to(entered.client.earlier);
        }
        return obstacle;
    }

private:
    struct Entered {
        explicit Entered(OneClient& one)
            : client(one), dir(one.context, one.options, commands::Access::read_write) {}

        OneClient& client;
        commands::DataDir dir;
        os::Credentials owner = os::acting_credentials();
        client::ClientState state;
        bool calls_for_it = false;
    };

    // A client's own troubles are left for its command, which will meet them again.
    void enter(OneClient& one) {
        const os::ActingAs as_we_are{os::acting_credentials()};
        std::list<Entered> added;
        const auto failure = failure_of([&] {
            Entered& entered = added.emplace_back(one);
            entered.state = entered.dir.recover_and_read();
            entered.calls_for_it =
                which_ == commands::Cards::all ||
                (!entered.dir.speeds.unknown_among(entered.state.host().cards).empty() &&
                 commands::is_fix_due(entered.dir, entered.state));
        });
        if (!failure) return entered_.splice(entered_.end(), added);
        if (!added.empty()) added.front().dir.report_to(one.earlier);
        bool is_stopped = false;
        failure_of([&] { is_stopped = !one.client->process(); });
        if (is_stopped) return;
        unpausable_ =
            Error(failure->failure(),
                  fmt::format("to measure the cards, the client in {} has to pause, but {}",
                              one.client->data_dir().native(), failure->what()),
                  failure->remedy());
    }

    bool choose_cards() {
        if (std::ranges::none_of(entered_, &Entered::calls_for_it)) return false;
        bool is_wanted = false;
        for (Entered& entered : entered_) {
            const os::ActingAs owner{entered.owner};
            const bool has_any = commands::choose_cards(entered.dir, entered.state, which_);
            is_wanted = is_wanted || (has_any && entered.calls_for_it);
        }
        return is_wanted;
    }

    commands::Cards which_;
    std::list<Entered> entered_;
    std::optional<Error> unpausable_;
};

// The clients share the cards, so all of them pause for one measurement.
void measure_for_all(Command command, std::list<OneClient>& clients, const Findings& unreachable) {
    const bool is_probe = command == commands::probe;
    const auto obstacle =
        JointMeasurement{clients, is_probe ? commands::Cards::all : commands::Cards::unknown}.run(
            unreachable);
    for (OneClient& one : clients) {
        one.context.shares_its_cards = [] { return true; };
        one.options.speeds.lists_other_devices = &one == &clients.front();
        if (!obstacle) continue;
        // A probe that failed has nothing more to do, but a fix can do without one.
        if (is_probe) {
            one.earlier.error = obstacle;
        } else {
            one.earlier.findings.push_back(
                {FindingCode::probe_deferred, Severity::warning, obstacle->what(),
                 "BOINC's own rating of the cards serves meanwhile. Later, run: sudo boinc-retime "
                 "probe --all"});
        }
    }
}

Report run_for(OneClient& one, Command command) {
    const os::ActingAs until_the_next_owner{os::acting_credentials()};
    Report& earlier = one.earlier;
    earlier.data_dir = one.client->data_dir();
    if (!earlier.error)
        earlier.error = failure_of([&] { one.context.clock.throw_if_interrupted(); });
    if (earlier.error) return earlier;
    Report report = command(one.context, one.options);
    report.changed = report.changed || earlier.changed;
    report.restarted = report.restarted || earlier.restarted;
    add_findings(earlier.findings, report.findings);
    report.findings = std::move(earlier.findings);
    return report;
}

Report run_without_boinc(Command command, const Seams& seams, const Options& options) {
    // HTCondor runs status beside its jobs, so that measures no card.
    const bool needs_no_boinc =
        command == commands::probe ||
        (command == commands::status && options.output.format == commands::Format::classad);
    if ((!needs_no_boinc || options.needs_all_the_facts) && !os::started_as_root() &&
        !client::list_clients({}).unreachable.empty()) {
        throw Error(Failure::no_data,
                    "BOINC is running as another user, so its data folder cannot be seen",
                    "run the same command with sudo in front");
    }
    if (needs_no_boinc) {
        return commands::describe_gpus(seams.prober, seams.clock, seams.events, options,
                                       command == commands::probe);
    }
    throw Error(Failure::no_data, "BOINC is not running, and its data folder is in no usual place",
                "start BOINC, or name the folder that holds client_state.xml with --data-dir");
}

}  // namespace

std::vector<Report> run_in(const std::vector<os::Path>& data_dirs, const Findings& unreachable,
                           Command command, const Seams& seams, const Options& options) {
    if (options.clients.all && data_dirs.size() > 1 &&
        (command == commands::move || !options.svg_file.empty())) {
        throw Error(Failure::usage,
                    fmt::format("{} takes one client, and --all finds several",
                                options.svg_file.empty() ? "move" : "--svg"),
                    "choose one with --data-dir");
    }
    std::list<OneClient> clients;
    for (const os::Path& data_dir : data_dirs) clients.emplace_back(data_dir, seams, options);
    const bool shares_a_chart = clients.size() > 1 && !options.svg_file.empty();
    for (OneClient& one : clients) {
        if (shares_a_chart) one.options.svg_file.clear();
    }
    Findings& of_the_host = clients.front().earlier.findings = unreachable;
    if (clients.size() > 1) add_findings(of_the_host, share_out_settings(clients, options));
    if ((command == commands::probe || command == commands::fix) && !options.dry_run &&
        clients.size() + unreachable.size() > 1) {
        measure_for_all(command, clients, unreachable);
    }
    std::vector<Report> reports;
    for (OneClient& one : clients) reports.push_back(run_for(one, command));
    add_host_reports(command, clients, reports);
    if (shares_a_chart) commands::write_chart(report::summary_of(reports).history, options);
    return reports;
}

std::vector<Report> run(Command command, const Seams& seams, const Options& options) {
    client::ClientList found;
    if (options.clients.all) {
        found = list_known_clients(options.clients.data_dir);
    } else if (const auto data_dir = find_data_dir(options.clients.data_dir)) {
        const auto main_dir =
            options.clients.data_dir ? std::nullopt : client::main_dir_of(*data_dir);
        found.data_dirs = {main_dir.value_or(*data_dir)};
    }
    const Findings unreachable = unreachable_clients(found);
    if (found.data_dirs.empty() && !unreachable.empty()) {
        throw Error(Failure::no_data, unreachable.front().message, unreachable.front().remedy);
    }
    if (found.data_dirs.empty()) return {run_without_boinc(command, seams, options)};
    if (command == watch::watch && options.clients.all) return watch_all(seams, options);

    // Otherwise a client that we had stopped when we died might never be found again.
    const bool is_hard_to_find =
        options.clients.all ||
        (!options.clients.data_dir && !client::is_usual_place(*found.data_dirs.begin()));
    const auto warning = is_hard_to_find && may_stop_a_client(command, options)
                             ? remember_data_dirs(found.data_dirs)
                             : std::nullopt;
    if (splits_or_joins(command)) {
        found.data_dirs = {main_client_among(found.data_dirs)};
    } else if (command != commands::move) {  // tasks are moved within the client that is named
        found.data_dirs = with_extra_clients(std::move(found.data_dirs));
    }
    std::vector<Report> reports = command == watch::watch
                                      ? watch_host(*found.data_dirs.begin(), seams, options)
                                      : run_in({found.data_dirs.begin(), found.data_dirs.end()},
                                               unreachable, command, seams, options);
    if (warning) reports.front().findings.push_back(*warning);
    return reports;
}

}  // namespace retime::multi
