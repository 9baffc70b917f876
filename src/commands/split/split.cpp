// `split` and `join`: what the user asks for goes into the host's record, once nothing stands in
// its way. The steps do the rest.
#include "retime/commands/split.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/boinc/split_settings.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/client/settings_file.hpp"
#include "retime/model/text.hpp"
#include "retime/os/identity.hpp"
#include "retime/plan/eligibility.hpp"
#include "retime/restart/checks.hpp"
#include "split_host.hpp"

namespace retime::commands {
namespace {

using report::Report;

void refuse_unsplittable(const Part& main) {
    if (client::uses_account_manager(main.data_dir())) {
        throw Error(
            Failure::unavailable,
            "nothing was changed, as this host uses an account manager, which attaches and "
            "detaches projects at will and would not know the extra clients",
            "`sudo boinc-retime watch` protects the host as it is. To split it, first choose "
            "\"Stop using\" the account manager in the Tools menu of BOINC Manager");
    }
    if (!main.state.files.config.declared.empty()) {
        throw Error(Failure::unavailable,
                    fmt::format("nothing was changed, as a <coproc> in {} would give every client "
                                "the same cards",
                                main.config_path()),
                    "take it out and restart BOINC, then run this again");
    }
}

void require_room(const Part& main, std::size_t new_clients) {
    const boinc::DataDirFiles& files = main.state.files;
    const std::uintmax_t for_restart = 3 * files.editable.state.text.size() + os::mebibyte;
    const std::uintmax_t needed = new_clients * client::room_for_extra_client(files) + for_restart;
    const std::uintmax_t free = os::free_space(files.folder);
    if (free >= needed) return;
    throw Error(Failure::unavailable,
                fmt::format("nothing was changed, as the disk of {} has too little space: {} MiB "
                            "is free, and {} MiB is needed",
                            files.folder.native(), free / os::mebibyte, needed / os::mebibyte + 1),
                "free some space, then run this again");
}

// All that could stop a later step and shows now.
void check_new_clients(SplitHost& host, std::size_t count) {
    const Part& main = host.main;
    require_room(main, count);
    require_running_main_client(host);
    if (main.state.rpc_failure) throw Error{*main.state.rpc_failure};
    boinc::with_split_options(main.config, main.config_path(), {});
    restart::check_restart(main.client(), main.state);
    main.client().check_edits(main.state.files, {});
    if (os::acts_as_owner_of(main.data_dir())) client::require_writable(main.config_path());
    if (host.context.launcher.check_start(main.data_dir())) return;
    add_finding(host.report.findings,
                {FindingCode::client_not_at_boot, Severity::info,
                 "BOINC does not run as the system's service here, so no extra client comes back "
                 "by itself after a reboot",
                 "start the main client as usual. The watcher then starts the others, and so does "
                 "`sudo boinc-retime split --yes`"});
}

// A server cannot be told of such a rule, and would go on sending the app's tasks.
void warn_of_rules(SplitHost& host, const report::Part& part) {
    for (const Project& project : host.main.host().projects) {
        for (const Exclusion& rule : project.exclusions) {
            const auto is_excluded = [&](const Card& card) {
                return plan::is_excluded(project, rule.app, card.id);
            };
            if (rule.app.empty() || part.cards.empty() ||
                !std::ranges::all_of(part.cards, is_excluded)) {
                continue;
            }
            add_finding(
                host.report.findings,
                {FindingCode::app_has_no_card, Severity::warning,
                 fmt::format("an <exclude_gpu> rule keeps {} off {}. If that card's client is sent "
                             "such tasks, it has no card for them",
                             rule.app, label_of(part.cards.front())),
                 fmt::format("take any such rule out of {}/cc_config.xml, or turn the app off for "
                             "that computer on the project's web site",
                             part.data_dir)});
        }
    }
}

// A run that only looks notes what would stop it, and goes on to show its plan.
void look_or_do(SplitHost& host, const std::function<void()>& work) {
    if (const auto failure = failure_of(work)) host.main.dir.executor->refuse(*failure);
}

void require_consent(const SplitHost& host, const std::string& what) {
    if (host.options.dry_run || host.options.split.confirmed || !host.report.has_steps_left) return;
    throw Error(Failure::usage, what + ", but --yes was not given, so nothing was changed",
                "read the plan, then run this again with --yes");
}

void take_split_steps(SplitHost& host, const SplitRecord& before) {
    SplitRecord& record = host.record;
    const auto new_clients = std::ranges::count(record.extras, 0, &ExtraClient::port);
    if (new_clients > 0) refuse_unsplittable(host.main);
    for (ExtraClient& extra : record.extras) {
        if (extra.port == 0) extra.port = free_port(host);
    }
    const auto list_parts = [&] {
        host.report.parts = parts_of(record, host.owners(), host.main.data_dir());
    };
    list_parts();
    look_or_do(host, [&] {
        if (record != before) {
            host.report.has_steps_left = record.preferences_are_due = true;
            if (new_clients > 0) {
                for (const report::Part& part : host.report.parts) warn_of_rules(host, part);
                check_new_clients(host, static_cast<std::size_t>(new_clients));
            }
            require_running_main_client(host);
            check_settings(host);
            if (host.main.dir.is_dry_run()) return;
            host.save();
        }
        host.take_steps(next_split_step);
    });
    list_parts();
    require_consent(
        host, fmt::format("the host would have {}", count_of(host.report.parts.size(), "client")));
}

Report run_on_host(const Context& context, const Options& options,
                   const std::function<void(SplitHost&, bool is_split)>& work) {
    const Access access = options.split.confirmed ? access_for(options) : Access::read_only;
    Report result = run_in_data_dir(context, options, access, [&](DataDir& dir, Report& report) {
        const auto stored = read_record(context.client.data_dir());
        SplitHost host{dir, stored.value_or(SplitRecord{}), report};
        host.read();
        require_known_cards(options.speeds, host.main.host().cards);
        if (!stored) {
            host.record.port = port_of(host.main.state.process);
            host.record.edits.allowed_multiple_clients_before =
                boinc::allows_multiple_clients(host.main.config);
        }
        report.parts = parts_of(host.record, host.owners(), context.client.data_dir());
        work(host, stored.has_value());
    });
    log_events(context, options, result);
    return result;
}

}  // namespace

Report split(const Context& context, const Options& options) {
    Report report = run_on_host(context, options, [&](SplitHost& host, bool is_split) {
        const SplitRecord before = host.record;
        if (is_split && !os::name_exists(client::split_record_of(host.main.data_dir()))) {
            throw Error(Failure::unavailable,
                        "every task is safe, but the record of which client has which card is gone",
                        "run `sudo boinc-retime join --yes`, and then split the host again");
        }
        const std::vector<Card> cards = host.owners().cards;
        host.record = plan::plan_split(before, options.split.request, cards,
                                       host.main.dir.speeds.of(cards), failing_cards(host.main));
        host.record.is_joining = false;
        if (host.main.state.process) host.record.port = port_of(host.main.state.process);
        if (!host.record.extras.empty()) take_split_steps(host, before);
    });
    if (!report.error && !report.has_steps_left) {
        add_findings(report.findings, check_split(context, options).findings);
    }
    return report;
}

Report join(const Context& context, const Options& options) {
    return run_on_host(context, options, [&](SplitHost& host, bool is_split) {
        const os::Path& main_dir = host.main.data_dir();
        const bool is_dry_run = host.main.dir.is_dry_run();
        if (!is_split) {
            // All that a run can leave if it is killed before its first step, or in its last.
            if (!is_dry_run && os::name_exists(client::split_dir_of(main_dir))) {
                client::remove_split_dir(main_dir);
            }
            return;
        }
        host.report.has_steps_left = true;
        look_or_do(host, [&] {
            require_running_main_client(host);
            if (host.owners().users_config != host.main.config) {
                restart::check_restart(host.main.client(), host.main.state);
            }
            if (!std::exchange(host.record.is_joining, true) && !is_dry_run) host.save();
            host.take_steps(next_join_step);
        });
        host.report.parts = {{main_dir, port_of(host.main.state.process), host.owners().cards}};
        require_consent(host, "the host would go back to one client");
    });
}

}  // namespace retime::commands
