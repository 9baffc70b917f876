#include "scenario.hpp"

#include <fmt/core.h>

#include <array>

namespace retime::simulation {
namespace {

using namespace std::chrono_literals;

// Cards whose speeds are within this factor are of one kind.
constexpr double like_cards = 1.25;

std::vector<HostModel> hosts() {
    return {
        {"7 to 1, hard tasks", {{1, 1}, {7, 3.4}}, 20min, 2, 0.05},
        {"50 to 1", {{1, 1}, {50, 25}}, 10min},
        {"Eight cards",
         {{1, 1}, {1, 1}, {2, 1.6}, {2, 1.6}, {2, 1.6}, {5, 3}, {5, 3}, {12, 6}},
         40min},
        {.name = "Contended card", .cards = {{1, 1}}, .task_time = 20min, .contention = 15},
        {.name = "Slow best card", .cards = {{1, 1}, {7, 7}}, .task_time = 30min, .best_card = 1},
        {"Two like cards", {{1, 1}, {1.2, 1.2}}, 30min},
    };
}

}  // namespace

std::string Scenario::label() const {
    return fmt::format("{} | {} | {}", host.name, to_string(regime), checkpoints.name);
}

std::vector<Scenario> scenarios(bool every_combination) {
    using fake::CheckpointHabit;
    const std::array<Checkpoints, all_regimes.size()> habits{
        {{"1 min", CheckpointHabit::every(1min)},
         {"7 min", CheckpointHabit::every(7min)},
         {"once", CheckpointHabit::once(4s)},
         {"never", CheckpointHabit::never()}}};
    std::vector<Scenario> all;
    for (std::size_t turn = 0; const HostModel& host : hosts()) {
        for (std::size_t regime = 0; regime < all_regimes.size(); ++regime) {
            for (std::size_t habit = 0; habit < habits.size(); ++habit) {
                if (every_combination || habit == (regime + turn) % habits.size()) {
                    all.push_back({host, all_regimes[regime], habits[habit]});
                }
            }
        }
        ++turn;
    }
    return all;
}

std::vector<Scenario> split(const Scenario& whole) {
    std::vector<Scenario> parts;
    double speed = 0;
    for (const CardModel& card : whole.host.cards) {
        speed += 1 / card.slowdown;
        if (parts.empty() ||
            card.slowdown > parts.back().host.cards.front().slowdown * like_cards) {
            HostModel& part = parts.emplace_back(whole).host;
            part.cards.clear();
            part.best_card = 0;
            part.runs_cpu_tasks = parts.size() == 1;
        }
        parts.back().host.cards.push_back(card);
    }
    parts.front().host.recorded_slowdown = static_cast<double>(whole.host.cards.size()) / speed;
    return parts;
}

}  // namespace retime::simulation
