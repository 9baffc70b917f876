// The steps that bring a host to what its record says. Two clients never have one card: a client
// gives a card up before another takes it, and an extra client ignores every number but its own.
#include <fmt/core.h>

#include <algorithm>

#include "retime/boinc/names.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/boinc/split_settings.hpp"
#include "retime/client/extra_clients.hpp"
#include "split_host.hpp"

namespace retime::commands {
namespace {

std::set<CardId> without(std::set<CardId> cards, const std::set<CardId>& others) {
    std::erase_if(cards, [&](CardId card) { return others.contains(card); });
    return cards;
}

boinc::HostIdentity main_identity(const SplitHost& host) {
    return boinc::identity_in(host.main.state.files.editable.state.text);
}

std::string cpid_for(const SplitHost& host, const std::string& name) {
    return client::derived_cpid(main_identity(host).cpid, name);
}

// With numbers to spare, so that a card that is added goes to the main client alone.
std::string extra_config(const SplitHost& host, const std::string& name, const std::string& base,
                         const std::set<CardId>& cards) {
    constexpr int spare_numbers = 8;
    const std::string host_name = main_identity(host).domain_name;
    boinc::SplitOptions options{.device_name = host_name.empty() ? name : host_name + '-' + name};
    for (const Vendor vendor : all_vendors) {
        const auto present = std::ranges::count_if(
            host.main.host().cards, [&](const Card& card) { return card.id.vendor == vendor; });
        for (int number = 0; number < present + spare_numbers; ++number) {
            if (!cards.contains({vendor, number})) options.ignored.insert({vendor, number});
        }
    }
    return boinc::with_split_options(base, (host.data_dir_of(name) / "cc_config.xml").native(),
                                     options);
}

// The cards that the other clients have, or would have at a reboot.
std::set<CardId> cards_of_others(SplitHost& host, const CardOwners& owners, const Part& part) {
    std::set<CardId> cards;
    if (!part.name.empty()) cards = owners.allowed_by(host.main.state.files.config);
    for (const Part& other : host.extras) {
        if (&other != &part && (other.state.process || host.record_of(other).is_verified)) {
            cards.merge(owners.allowed_by(other.state.files.config));
        }
    }
    return cards;
}

bool is_configured(const Part& part, const CardOwners& owners, const std::set<CardId>& cards) {
    return owners.allowed_by(part.state.files.config) == cards &&
           boinc::allows_multiple_clients(part.config);
}

// Where cards have changed numbers, BOINC has moved the started tasks already. This moves them
// back.
NextStep give_extra_its_cards(SplitHost& host, Part& extra) {
    const CardOwners owners = host.owners();
    const std::set<CardId> own = owners.ids_of(extra.name);
    const std::set<CardId> free = without(own, cards_of_others(host, owners, extra));
    const bool has_run = extra.state.process || host.record_of(extra).is_verified;
    const std::set<CardId>& cards = has_run ? free : own;
    if (is_configured(extra, owners, cards)) {
        if (extra.state.process || own.empty() || free != own) return std::nullopt;
        return start_step(host, extra);
    }
    const std::string config = extra_config(
        host, extra.name,
        boinc::without_split_options(extra.config, extra.state.files.config.ignored, false), cards);
    if (extra.state.process) return restart_step(host, extra, {"change its cards", config, true});
    return Step{fmt::format("Giving {} its cards", extra.title()),
                [&extra, config] { extra.dir.executor->write_config(extra.state, config); }};
}

client::NewClient new_client(const SplitHost& host, const std::string& name) {
    client::NewClient client{cpid_for(host, name), users_settings(host)};
    for (const Project& project : host.main.host().projects) {
        const auto account = fmt::format("account_{}.xml", boinc::file_stem(project.url));
        if (os::name_exists(host.main.data_dir() / account)) client.projects.insert(project.url);
    }
    return client;
}

// From the running client, whose file lags: a copy of an old setting would idle a card for good.
boinc::ProjectSwitches users_switches(const SplitHost& host) {
    boinc::ProjectSwitches switches;
    for (const Project& project : host.main.client().projects()) {
        if (project.no_new_tasks && !host.record.edits.no_new_tasks.contains(project.url)) {
            switches.no_new_tasks.insert(project.url);
        }
        if (project.suspended) switches.suspended.insert(project.url);
    }
    return switches;
}

// Our rules kept an app off a card that failed the host's version. The card now gets its own.
std::string config_to_copy(SplitHost& host, const CardOwners& owners) {
    const std::vector<std::string> added = host.main.dir.store.added_rules();
    if (added.empty()) return owners.users_config;
    std::vector<ExcludeGpu> ours = boinc::rules_in(owners.users_config, host.main.config_path());
    std::erase_if(ours, [&](const ExcludeGpu& rule) {
        return std::ranges::count(added, boinc::rule_text(rule)) == 0;
    });
    return boinc::without_rules(owners.users_config, host.main.config_path(), ours);
}

NextStep make_folders(SplitHost& host) {
    const CardOwners owners = host.owners();
    for (ExtraClient& extra : host.record.extras) {
        if (host.find_extra(extra.name) != nullptr || owners.of(extra.name).empty()) continue;
        return Step{"Making " + host.data_dir_of(extra.name).native(), [&host, &extra, owners] {
                        client::NewClient client = new_client(host, extra.name);
                        client.switches = users_switches(host);
                        client.settings["cc_config.xml"] =
                            extra_config(host, extra.name, config_to_copy(host, owners),
                                         owners.ids_of(extra.name));
                        extra.is_verified = extra.is_online = false;
                        extra.projects = client.projects;
                        host.record.preferences_are_due = true;
                        host.save();
                        client::create_data_dir(host.data_dir_of(extra.name), host.main.state.files,
                                                client);
                    }};
    }
    return std::nullopt;
}

NextStep give_main_its_cards(SplitHost& host) {
    Part& main = host.main;
    const CardOwners owners = host.owners();
    const std::set<CardId> cards = without(owners.ids_of(""), cards_of_others(host, owners, main));
    if (is_configured(main, owners, cards)) return std::nullopt;

    const std::set<CardId> all = owners.allowed_by({});
    const std::set<CardId> before = owners.allowed_by(main.state.files.config);
    const std::set<CardId> ignored = without(all, cards);
    const std::string config =
        boinc::with_split_options(owners.users_config, main.config_path(), {ignored});
    const bool is_exchange = !std::ranges::includes(before, cards);
    if (auto step = is_exchange ? std::nullopt : drain(host, config)) return step;
    // Before the restart, so that a full disk costs the main client no card.
    if (auto step = make_folders(host)) return step;
    // Before it too, as client 8.2 leaves a running task the share that it started with.
    if (auto step = set_task_counts(host, main)) return step;

    const auto note_cards = [&host, ours = without(all, before), ignored](boinc::DataDirFiles&) {
        MainClientEdits& edits = host.record.edits;
        edits.ignored = ours;
        edits.ignored.insert(ignored.begin(), ignored.end());
        edits.drain.clear();  // the rules have gone with the process
        host.save();
    };
    return restart_step(host, main, {"change its cards", config, is_exchange, note_cards});
}

// Why a server might take it for the main client, or send it work for the wrong card.
std::optional<std::string> why_unfit(SplitHost& host, const Part& extra) {
    const client::ClientIdentity identity = extra.client().identity();
    const ExtraClient& record = host.record_of(extra);
    if (!identity.allows_multiple_clients) return "has not taken up allow_multiple_clients";
    if (identity.host.cpid != cpid_for(host, extra.name) || !identity.host.host_ids.empty()) {
        return "does not have an identity of its own";
    }
    if (identity.cards.empty()) return "does not find its card";
    if (plan::cards_of_kind(record.kind, identity.cards).size() != identity.cards.size() ||
        identity.cards.size() > host.owners().of(extra.name).size()) {
        return "has taken a card that is not its own";
    }
    return std::nullopt;
}

Step verify_step(SplitHost& host, Part& extra) {
    return {"Checking " + extra.title(), [&host, &extra] {
                if (const auto why = why_unfit(host, extra)) {
                    host.context.launcher.stop(extra.data_dir());
                    throw Error(
                        Failure::unavailable,
                        fmt::format("every task is safe, but {} {}. It was stopped before it "
                                    "had called any server, and its card is idle",
                                    extra.title(), *why),
                        "`sudo boinc-retime join --yes` gives the card back to the main client");
                }
                host.record_of(extra).is_verified = true;
                host.save();
            }};
}

Step online_step(SplitHost& host, Part& extra) {
    return {
        fmt::format("Letting {} use the network", extra.title()), [&host, &extra] {
            const auto modes = host.main.client().status().modes;
            const auto copy_mode = [&](Activity activity) {
                extra.client().set_mode(activity, modes.at(activity).permanent, {});
            };
            // It has these two from the main client's file, which may have lagged.
            copy_mode(Activity::tasks);
            copy_mode(Activity::gpu);
            const auto before = extra.client().state_file_status();
            copy_mode(Activity::network);
            // A client that died before it had saved that would stay offline for good.
            constexpr Seconds time_to_save{10};
            host.context.clock.wait_until(
                [&] { return extra.client().state_file_status().value_or(*before) != before; },
                before ? time_to_save : Seconds{}, Seconds{0.1});
            extra.client().sync_state_file();
            host.record_of(extra).is_online = true;
            host.report.events.push_back({EventKind::status, extra.title() + " has begun work"});
            host.save();
        }};
}

NextStep add_new_projects(SplitHost& host, Part& extra) {
    if (client::uses_account_manager(host.main.data_dir())) return std::nullopt;
    client::NewClient client = new_client(host, extra.name);
    std::erase_if(client.projects, [&](const std::string& url) {
        return host.record_of(extra).projects.contains(url);
    });
    if (client.projects.empty()) return std::nullopt;
    client.switches = users_switches(host);
    const auto add = [&host, &extra, client](boinc::DataDirFiles& files) {
        client::add_projects(extra.data_dir(), host.main.state.files, client);
        files.editable.state = extra.client().read_files(false).editable.state;
        host.record_of(extra).projects.insert(client.projects.begin(), client.projects.end());
        host.save();
    };
    return restart_step(host, extra,
                        {"add the main client's new projects", extra.config, false, add});
}

// After a `join` that was called off.
NextStep allow_new_tasks(SplitHost& host, Part& extra) {
    if (host.record_of(extra).no_new_tasks.empty()) return std::nullopt;
    return Step{"Allowing new tasks in " + extra.title(), [&host, &extra] {
                    std::set<std::string>& urls = host.record_of(extra).no_new_tasks;
                    for (const std::string& url : urls) extra.client().set_no_new_tasks(url, false);
                    urls.clear();
                    host.save();
                }};
}

}  // namespace

NextStep next_split_step(SplitHost& host) {
    require_running_main_client(host);
    if (auto step = wait_for_answers(host)) return step;
    for (Part& extra : host.extras) {
        if (extra.state.process && !host.record_of(extra).is_verified)
            return verify_step(host, extra);
        if (auto step = give_extra_its_cards(host, extra)) return step;
    }
    if (auto step = give_main_its_cards(host)) return step;
    if (auto step = end_drain(host)) return step;
    if (auto step = make_folders(host)) return step;
    if (auto step = set_preferences(host)) return step;
    for (Part& extra : host.extras) {
        if (!extra.state.process) continue;
        if (auto step = set_task_counts(host, extra)) return step;
        if (!host.record_of(extra).is_online) return online_step(host, extra);
        if (auto step = allow_new_tasks(host, extra)) return step;
    }
    if (auto step = set_task_counts(host, host.main)) return step;
    for (Part& extra : host.extras) {
        if (auto step = extra.state.process ? add_new_projects(host, extra) : std::nullopt)
            return step;
    }
    return std::nullopt;
}

}  // namespace retime::commands
