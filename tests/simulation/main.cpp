// Prints the tables of docs/measurements.md, and exits 1 if `watch` misses a goal.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cmath>

#include "retime/model/text.hpp"
#include "simulation.hpp"

namespace retime::simulation {
namespace {

constexpr std::string_view heading =
    "| Host | Server | Checkpoints | Aborts | Work lost, % | Restarts | "
    "Client's estimate off, % | Ours, % | Goals missed |\n"
    "|---|---|---|---|---|---|---|---|---|\n";
constexpr std::string_view split_heading =
    "| Host | Checkpoints | Card's slowdown | Aborts | Days to learn | "
    "Client's estimate off after that, % | Restarts before / after | Goals missed |\n"
    "|---|---|---|---|---|---|---|---|\n";

int tasks_ended(const Figures& figures) {
    return figures.finished + figures.aborts;
}

// The client leaves a card idle for a moment after each task. Any more than that is lost too.
double share_lost(const Figures& figures, const Figures& alone) {
    const Seconds usual_idle = alone.idle * tasks_ended(figures) / tasks_ended(alone);
    return (figures.wasted + std::max(figures.idle - usual_idle, Seconds{0})) / figures.capacity;
}

long percent(double share) {
    return std::lround(100 * share);
}

// The names of those that are not met.
std::vector<std::string> missed_of(std::initializer_list<std::pair<const char*, bool>> goals) {
    std::vector<std::string> missed;
    for (const auto& [name, is_met] : goals) {
        if (!is_met) missed.emplace_back(name);
    }
    return missed;
}

std::vector<std::string> goals_missed(const Scenario& scenario, const Figures& watched,
                                      const Figures& alone) {
    const bool checkpoints = scenario.checkpoints.habit.period.has_value();
    return missed_of(
        {{"aborts", watched.needless_aborts == 0},
         {"tasks lost", watched.other_losses == 0},
         {"work lost", !checkpoints || share_lost(watched, alone) < 0.001},
         {"restarts", alone.aborts > 0 || watched.restarts == 0},
         {"client's estimate", percent(watched.clients_error) <= percent(alone.clients_error)},
         {"our estimate", watched.our_error <= 0.1}});
}

// Returns whether every goal is met.
bool print_row(const Scenario& scenario, const Conditions& conditions) {
    const Figures alone = simulate(scenario, Policy::nothing, conditions);
    const Figures scripted = simulate(scenario, Policy::script, conditions);
    const Figures watched = simulate(scenario, Policy::watch, conditions);
    const auto each = [&](const auto& figure) {
        return fmt::format("{} / {} / **{}**", figure(alone), figure(scripted), figure(watched));
    };
    const auto missed = goals_missed(scenario, watched, alone);
    fmt::print("| {} | {} | {} | {} | {} | {} | {} |\n", scenario.label(),
               each([](const Figures& figures) { return figures.aborts; }),
               each([&](const Figures& figures) {
                   return fmt::format("{:.2f}", 100 * share_lost(figures, alone));
               }),
               watched.restarts,
               each([](const Figures& figures) { return percent(figures.clients_error); }),
               percent(watched.our_error), fmt::join(missed, ", "));
    std::fflush(stdout);
    return missed.empty();
}

// Returns whether every goal is met.
bool print_split_rows(const Scenario& whole, const Conditions& conditions) {
    const std::vector<Scenario> parts = split(whole);
    if (parts.size() == 1 || whole.regime != Regime::learnt) return true;
    bool is_met = true;
    for (const Scenario& part : parts) {
        const Figures figures = simulate(part, Policy::split, conditions);
        const auto missed = missed_of({{"aborts", figures.aborts == 0},
                                       {"tasks lost", figures.other_losses == 0},
                                       {"never learnt", figures.learnt_after.has_value()},
                                       {"client's estimate", figures.clients_error <= 0.15},
                                       {"restarts", figures.restarts_once_learnt == 0}});
        fmt::print("| {} | {} | {:g} | {} | {:.0f} | {} | {} / {} | {} |\n", whole.host.name,
                   whole.checkpoints.name, part.host.cards.front().slowdown, figures.aborts,
                   figures.learnt_after.value_or(Seconds{NAN}) / std::chrono::days{1},
                   percent(figures.clients_error), figures.restarts - figures.restarts_once_learnt,
                   figures.restarts_once_learnt, fmt::join(missed, ", "));
        std::fflush(stdout);
        is_met &= missed.empty();
    }
    return is_met;
}

int run(int argc, char** argv) {
    Conditions conditions;
    bool every_combination = false;
    bool splits = false;
    std::vector<std::string> only;
    CLI::App app{"Simulates BOINC hosts with no tool, with a daily script, and with watch."};
    app.add_option("--days", conditions.days)->check(CLI::Range(2, 365))->capture_default_str();
    app.add_option("--seed", conditions.seed)->capture_default_str();
    app.add_flag("--all", every_combination, "Every combination of host, server and checkpoints");
    app.add_option("--only", only, "The combinations that contain this, such as '50 to 1 | peak'");
    app.add_flag("--split", splits, "Give each kind of card its own client and watcher");
    app.add_flag("--events", conditions.tells_events, "Tell what the watcher does");
    CLI11_PARSE(app, argc, argv);

    std::vector<Scenario> chosen = scenarios(every_combination || !only.empty());
    std::erase_if(chosen, [&](const Scenario& scenario) {
        return !only.empty() && std::ranges::none_of(only, [&](const std::string& part) {
            return contains(scenario.label(), part);
        });
    });
    if (chosen.empty()) throw std::invalid_argument("no combination matches --only");

    fmt::print("{}", splits ? split_heading : heading);
    const auto print = splits ? print_split_rows : print_row;
    bool is_met = true;
    for (const Scenario& scenario : chosen) is_met &= print(scenario, conditions);
    return is_met ? 0 : 1;
}

}  // namespace
}  // namespace retime::simulation

int main(int argc, char** argv) try {
    return retime::simulation::run(argc, argv);
} catch (const std::exception& error) {
    std::fprintf(stderr, "simulate: %s\n", error.what());
    return 2;
}
