#include "retime/plan/seating.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "retime/plan/eligibility.hpp"
#include "retime/plan/progress.hpp"

namespace retime::plan {
namespace {

std::vector<CardId> cards_open_to(const Host& host, const Seat& seat) {
    std::vector<CardId> cards;
    with_task(host, seat.task, [&](const Project& project, const Task& task) {
        cards = eligible_cards(host.cards, project, project.versions[task.version],
                               project.resources_of(task));
    });
    return cards;
}

// It may leave its card free before the later waves have been seated.
bool is_about_to_end(const Host& host, const Seat& seat) {
    constexpr Seconds time_to_seat_all{60};
    bool ending = false;
    with_task(host, seat.task, [&](const Project&, const Task& task) {
        const auto projected = task.progress ? projected_time(*task.progress) : std::nullopt;
        ending = projected && *projected - task.progress->elapsed < time_to_seat_all;
    });
    return ending;
}

// The cards that the client would choose before the seat's own.
void hide_rivals(const Host& host, const Seat& seat, const std::map<CardId, double>& load,
                 Wave& wave) {
    for (const CardId card : cards_open_to(host, seat)) {
        if (card.number > seat.cards.back() || std::ranges::count(seat.cards, card.number) > 0) {
            continue;
        }
        const double taken = load.contains(card) ? load.at(card) : 0;
        const bool has_room = taken + std::min(seat.gpus, 1.0) <= 1;
        if (has_room && std::ranges::count(wave.hidden, card) == 0) wave.hidden.push_back(card);
    }
}

}  // namespace

bool can_return(const Host& host, const Seat& seat, const std::vector<Seat>& others) {
    const auto open = cards_open_to(host, seat);
    const auto has_room = [&](int card) {
        double load = 0;
        for (const Seat& other : others) {
            if (other.vendor == seat.vendor && std::ranges::count(other.cards, card) > 0) {
                load += std::min(other.gpus, 1.0);
            }
        }
        return load + std::min(seat.gpus, 1.0) <= 1 &&
               std::ranges::count(open, CardId{seat.vendor, card}) > 0;
    };
    return std::ceil(seat.gpus) == static_cast<double>(seat.cards.size()) &&
           std::ranges::all_of(seat.cards, has_room);
}

std::vector<Wave> plan_waves(const Host& host, std::vector<Seat> seats) {
    std::map<std::pair<Vendor, std::vector<int>>, std::vector<Seat>> by_cards;
    for (Seat& seat : seats) {
        std::ranges::sort(seat.cards);
        by_cards[{seat.vendor, seat.cards}].push_back(std::move(seat));
    }

    // Vendors do not compete for cards, so each wave serves one card of every vendor.
    std::vector<Wave> waves;
    std::map<Vendor, std::size_t> waves_used;
    std::map<CardId, double> load;
    for (const auto& [place, group] : by_cards) {
        const std::size_t index = waves_used[place.first]++;
        if (index == waves.size()) waves.emplace_back();
        for (const Seat& seat : group) hide_rivals(host, seat, load, waves[index]);
        for (const Seat& seat : group) {
            const double share = is_about_to_end(host, seat) ? 0 : std::min(seat.gpus, 1.0);
            for (const int card : seat.cards) load[{seat.vendor, card}] += share;
            waves[index].seats.push_back(seat);
        }
    }
    return waves;
}

}  // namespace retime::plan
