#include "speed_book.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/probe/measure.hpp"

namespace retime::commands {

SpeedBook::SpeedBook(Site& site) : site_(site) {
    if (site.options.shared_probe) found_ = site.options.shared_probe->speeds;
}

std::optional<Speed> SpeedBook::known_speed(const Card& card) {
    const auto& given = site_.options.given_speeds;
    if (const auto speed = given.find(card.id); speed != given.end()) {
        return Speed{Source::given, speed->second};
    }
    const std::string cache_key = probe::cache_key(card);
    const auto fresh = found_.find(cache_key);
    if (fresh != found_.end() && fresh->second.source == Source::measured) return fresh->second;
    if (auto cached = site_.store.cached_speed(cache_key)) {
        if (fresh != found_.end()) {
            cached->note = "from an earlier run, as this one failed: " + fresh->second.note;
        }
        return cached;
    }
    return fresh != found_.end() ? std::optional{fresh->second} : std::nullopt;
}

Speeds SpeedBook::speeds_of(const std::vector<Card>& cards) {
    Speeds speeds;
    site_.report.devices.clear();
    for (const Card& card : cards) {
        const Speed& speed = speeds[card.id] = known_speed(card).value_or(
            nominal_speed(card, "not measured yet; boinc-retime probe does that"));
        report::Device& device =
            site_.report.devices.emplace_back(describe(card, cards, device_list_));
        device.use = card.use;
        device.speed = speed;
    }
    return speeds;
}

std::vector<Card> SpeedBook::unknown_among(const std::vector<Card>& cards) {
    std::vector<Card> unknown = cards;
    std::erase_if(unknown,
                  [&](const Card& card) { return card.use != CardUse::used || known_speed(card); });
    return unknown;
}

bool SpeedBook::prepare(const View& view, std::vector<Card> wanted) {
    // An environment is code, so only one from our own user is taken over.
    const auto user = view.client ? view.client->credentials() : std::nullopt;
    const bool is_ours = user && user->user == os::acting_credentials().user;
    programs_ = probe_programs(site_.options);
    if (is_ours) environment_.variables = view.client->environment();
    site_.progress.show("Looking for the cards");
    device_list_ = programs_->list(environment_);
    cards_ = view.snapshot.host.cards;
    if (site_.options.shared_probe) return false;
    wanted_ = std::move(wanted);
    std::erase_if(wanted_, [&](const Card& card) {
        const auto obstacle = probe::obstacle_to_measuring(card, cards_, device_list_);
        if (obstacle) found_[probe::cache_key(card)] = nominal_speed(card, *obstacle);
        return obstacle.has_value();
    });
    return !wanted_.empty();
}

void SpeedBook::measure() {
    Speeds others = speeds_of(cards_);
    for (const Card& card : wanted_) others.erase(card.id);
    site_.progress.show(fmt::format("Measuring {}", count_of(wanted_.size(), "card")));
    const Speeds speeds = probe::measure_gpus(
        wanted_, cards_, others, device_list_,
        [&](const auto& devices) { return programs().measure(devices, environment_); });
    for (const Card& card : wanted_) keep(card, speeds.at(card.id));
}

bool SpeedBook::adopt(const SpeedsByFingerprint& speeds) {
    std::erase_if(wanted_, [&](const Card& card) {
        const auto speed = speeds.find(probe::cache_key(card));
        if (speed == speeds.end() || speed->second.source != Source::measured) return false;
        keep(card, speed->second);
        return true;
    });
    return !wanted_.empty();
}

void SpeedBook::give_up(const std::string& why) {
    for (const Card& card : wanted_) {
        found_.try_emplace(probe::cache_key(card), nominal_speed(card, why));
    }
}

void SpeedBook::keep(const Card& card, const Speed& speed) {
    found_[probe::cache_key(card)] = speed;
    if (speed.source == Source::measured && !speed.doubtful) {
        site_.store.cache_speed(card.id, probe::cache_key(card), speed, os::now());
    }
}

probe::Programs probe_programs(const Options& options) {
    return {options.probe_folder, options.probe_timeout};
}

report::Device describe(const Card& card, const std::vector<Card>& cards,
                        const probe::DeviceList& device_list) {
    report::Device described{
        .id = to_string(card.id), .name = card.name, .identity = {.pci = card.pci}};
    report::Identity& identity = described.identity;
    for (const probe::Backend backend : probe::all_backends) {
        const probe::Match match = probe::match_card(card, cards, device_list, backend);
        if (!match.sure) continue;
        const probe::Device& device = match.candidates.front();
        (backend == probe::Backend::cuda ? identity.cuda_ordinal : identity.opencl_index) =
            device.index;
        if (identity.pci.empty()) identity.pci = device.pci;
        if (identity.uuid.empty()) identity.uuid = device.uuid;
        if (!identity.smi_index) identity.smi_index = device.smi_index;
    }
    return described;
}

void require_known_cards(const Options& options, const std::vector<Card>& cards) {
    for (const auto& given : options.given_speeds) {
        if (options.configured_cards.contains(given.first)) continue;
        if (std::ranges::count(cards, given.first, &Card::id) > 0) continue;
        throw Error(
            Failure::usage,
            fmt::format("--speed names {}, but BOINC has no such card", to_string(given.first)),
            "boinc-retime status lists the cards");
    }
}

}  // namespace retime::commands
