#include "retime/commands/measure.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/probe/identity.hpp"
#include "retime/restart/checks.hpp"

namespace retime::commands {
namespace {

// A pause is timed for one client's measuring. If it ran out, tasks could resume on other cards.
constexpr Seconds latest_measurement{60};

// Where there are several clients, a failure names the one that it is about.
template <class Work>
auto as_owner(std::span<const ClientToPause> all, const ClientToPause& one, const Work& work) {
    const os::ActingAs owner{one.owner};
    try {
        return work(one.dir);
    } catch (const Error& error) {
        if (all.size() == 1) throw;
        throw Error(error.failure(),
                    fmt::format("to measure the cards, the client in {} has to pause, but {}",
                                one.dir.context.client.data_dir().native(), error.what()),
                    error.remedy());
    }
}

struct Pause {
    client::ClientState state;
    std::optional<Journal> way_back;  // none if it has no task on a card
    std::optional<Error> obstacle;
};

Pause plan_pause(DataDir& dir) {
    Pause pause{dir.read()};
    const client::ClientState& state = pause.state;
    const bool uses_cards = std::ranges::any_of(state.active, [&](const client::ActiveTask& task) {
        return task.in_memory && client::runs_on_gpu(state.host(), task.id);
    });
    if (!uses_cards && !state.rpc_failure) return pause;
    pause.way_back =
        restart::way_back(state, nullptr, std::nullopt,
                          dir.options.restart.allow_card_change ? &dir.findings : nullptr);
    pause.obstacle = plan::obstacle_to_pause(state.host(), dir.options.policy);
    return pause;
}

std::vector<Pause> wait_for_checkpoints(std::span<const ClientToPause> clients) {
    const DataDir& first = clients.front().dir;
    std::vector<Pause> pauses;
    const auto is_clear = [](const Pause& pause) { return !pause.obstacle; };
    const auto have_checkpointed = [&] {
        pauses.clear();
        for (const ClientToPause& one : clients)
            pauses.push_back(as_owner(clients, one, plan_pause));
        if (std::ranges::all_of(pauses, is_clear)) return true;
        first.context.events.step(
            "Waiting for the GPU tasks to save their work, so that they can be paused");
        return false;
    };
    first.context.clock.wait_until(have_checkpointed, first.options.restart.wait, Seconds{1});
    for (std::size_t i = 0; i < clients.size(); ++i) {
        if (is_clear(pauses[i])) continue;
        as_owner(clients, clients[i], [&](DataDir&) { throw Error{*pauses[i].obstacle}; });
    }
    return pauses;
}

void measure_while_paused(std::span<const ClientToPause> clients) {
    probe::FoundSpeeds found;
    const Context& context = clients.front().dir.context;
    context.events.step("Measuring the cards");
    const Seconds start = context.clock.monotonic();
    for (const ClientToPause& one : clients) {
        const os::ActingAs owner{one.owner};
        probe::GpuSpeeds& speeds = one.dir.speeds;
        if (!speeds.copy_from(found)) continue;
        if (context.clock.monotonic() - start <
            std::min(one.dir.options.speeds.probe_timeout, latest_measurement)) {
            speeds.measure_chosen();
        } else {
            speeds.skip_chosen("measuring for another client took all the time that there was");
        }
        for (const auto& [key, speed] : speeds.found()) {
            if (speed.source == Source::measured) found.try_emplace(key, speed);
        }
    }
}

report::Identity identity_of(const Card& card, const std::vector<Card>& cards,
                             const probe::DeviceList& device_list) {
    report::Identity identity{.pci = card.pci};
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
    return identity;
}

}  // namespace

bool choose_cards(DataDir& dir, const client::ClientState& state, Cards which) {
    const std::vector<Card>& cards = state.host().cards;
    std::vector<Card> wanted = which == Cards::all ? cards : dir.speeds.unknown_among(cards);
    if (which == Cards::unknown && wanted.empty()) return false;
    dir.context.events.step("Looking for the cards");
    probe::ClientEnvironment environment;
    if (const auto& client = state.process) {
        environment = {client->environment, client->groups, client->root};
    }
    return dir.speeds.choose(std::move(wanted), cards, environment) &&
           !dir.context.shares_its_cards();
}

void measure(std::span<const ClientToPause> clients) {
    std::optional<Error> failure = failure_of([&] {
        const std::vector<Pause> pauses = wait_for_checkpoints(clients);
        for (std::size_t i = 0; i < clients.size(); ++i) {
            if (!pauses[i].way_back) continue;
            as_owner(clients, clients[i], [&](DataDir& dir) {
                dir.executor->pause_gpu(pauses[i].state, *pauses[i].way_back);
            });
        }
        measure_while_paused(clients);
    });
    for (const ClientToPause& one : clients) {
        auto worse = failure_of(
            [&] { as_owner(clients, one, [](DataDir& dir) { dir.executor->finish(); }); });
        if (worse) failure = std::move(worse);
    }
    if (failure) throw Error{*failure};
}

std::vector<report::Device> describe_cards(const std::vector<Card>& cards,
                                           const probe::GpuSpeeds& speeds) {
    const Speeds known = speeds.of(cards);
    std::vector<report::Device> devices;
    devices.reserve(cards.size());
    for (const Card& card : cards) {
        devices.push_back({.id = to_string(card.id),
                           .name = card.name,
                           .use = card.use,
                           .speed = known.at(card.id),
                           .identity = identity_of(card, cards, speeds.device_list()),
                           .was_tried = speeds.earlier_failure(card).has_value()});
    }
    return devices;
}

}  // namespace retime::commands
