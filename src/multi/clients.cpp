#include "clients.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/client/extra_clients.hpp"
#include "retime/commands/data_dir.hpp"
#include "retime/model/url.hpp"
#include "retime/os/identity.hpp"

namespace retime::multi {
namespace {

bool is_in(const std::optional<os::Path>& given, const os::Path& data_dir) {
    std::error_code unknown;
    return given && (*given == data_dir || std::filesystem::equivalent(*given, data_dir, unknown));
}

// Its own command will meet, and report, whatever keeps it from being read.
std::optional<Host> read_host(OneClient& one) {
    const os::ActingAs until_it_is_read{os::acting_credentials()};
    std::optional<Host> host;
    failure_of([&] {
        os::act_as_owner_of(one.client->data_dir());
        host = one.client->read_files(one.client->process().has_value()).host;
    });
    return host;
}

// BOINC records no address for AMD's and Intel's cards, so those are known by name and number.
bool is_same_card(const Card& one, const Card& other) {
    if (one.pci.empty() || other.pci.empty()) return one.id == other.id && one.name == other.name;
    return one.gpu_id() == other.gpu_id();
}

// The one card that has this number, in whichever clients have such a number.
struct NumberedCard {
    std::optional<Card> card;
    bool is_ambiguous = false;
};

NumberedCard card_numbered(CardId id, const std::vector<Card>& everyones) {
    NumberedCard found;
    for (const Card& card : everyones) {
        if (card.id != id) continue;
        found.is_ambiguous = found.is_ambiguous || (found.card && !is_same_card(*found.card, card));
        found.card = card;
    }
    return found;
}

}  // namespace

OneClient::OneClient(const os::Path& data_dir, const Seams& seams, commands::Options for_all)
    : options(std::move(for_all)),
      // The user's commands stop and start one client.
      client(seams.client_in(data_dir, (!options.clients.all && !client::main_dir_of(data_dir)) ||
                                               is_in(options.clients.data_dir, data_dir)
                                           ? options.clients.commands
                                           : client::ServiceCommands{})),
      context{.client = *client,
              .prober = seams.prober,
              .clock = seams.clock,
              .events = seams.events,
              .launcher = seams.launcher} {}

Findings share_out_settings(std::list<OneClient>& clients, const commands::Options& options) {
    if (options.speeds.given.empty() && options.policy.projects.empty()) return {};
    std::vector<std::pair<OneClient*, Host>> hosts;
    Host whole;
    for (OneClient& one : clients) {
        auto host = read_host(one);
        if (!host) continue;
        whole.cards.insert(whole.cards.end(), host->cards.begin(), host->cards.end());
        for (const Project& project : host->projects)
            whole.projects.push_back({project.url, project.name});
        hosts.emplace_back(&one, std::move(*host));
    }
    if (hosts.size() < 2) return {};

    Findings findings = commands::unmatched_settings(options, whole);
    commands::require_known_cards(options.speeds, whole.cards);
    for (auto& [one, host] : hosts) {
        one->options.speeds.given.clear();
        one->options.speeds.configured.clear();
        // A watcher keeps every section, for projects that are attached later.
        one->options.matches_settings = false;
    }
    for (const auto& [id, speed] : options.speeds.given) {
        const auto [card, is_ambiguous] = card_numbered(id, whole.cards);
        if (is_ambiguous) {
            const auto message = fmt::format(
                "a speed is given for {}, but that is not the same card in every client",
                to_string(id));
            constexpr const char* remedy =
                "leave the speed out and run `sudo boinc-retime probe --all`, or choose one client "
                "with --data-dir";
            if (!options.speeds.configured.contains(id))
                throw Error(Failure::usage, message, remedy);
            findings.push_back(
                {FindingCode::setting_unmatched, Severity::warning, message, remedy});
        }
        if (!card || is_ambiguous) continue;
        for (auto& [one, host] : hosts) {
            for (const Card& own : host.cards) {
                if (is_same_card(own, *card)) one->options.speeds.given[own.id] = speed;
            }
        }
    }
    return findings;
}

Findings unreachable_clients(const client::ClientList& clients) {
    Findings findings;
    for (const int pid : clients.unreachable) {
        findings.push_back(
            {FindingCode::client_not_handled, Severity::warning,
             fmt::format(
                 "the client with process id {} is left out, and its tasks are not protected, "
                 "as its folder cannot be seen from here or is not its own",
                 pid),
             "run it with sudo, or name its folder with --data-dir"});
    }
    return findings;
}

}  // namespace retime::multi
