// Thirty simulated days of each host under each policy. `watch` is played by the product's own
// recorder, planner and timing. Exits 1 if it misses a goal.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "client.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/decide.hpp"
#include "retime/plan/planner.hpp"
#include "retime/plan/recording.hpp"

namespace retime::simulation {
namespace {

constexpr Seconds duration = std::chrono::days{30};
constexpr int tasks_to_learn_from = 20;

// As docs/measurements.md has them.
constexpr Seconds plain_outage{6.1};
constexpr Seconds our_outage{1.7};

enum class Policy { nothing, script, watch };

void run_script(Client& client) {
    for (Workunit& workunit : client.project().workunits) {
        workunit.bound.value = Ops{25 * workunit.estimate.value};
    }
    client.project().dcf.value = 1;
    client.restart(plain_outage);
}

class Watcher {
public:
    void look(Client& client, bool tasks_changed) {
        if (!tasks_changed && client.now() < next_look_) return;
        plan::record_runs(client.project(), client.host().cards, client.take_reports(),
                          client_started_, client.now());
        forget_old_runs(client.project().runs);
        const Plan plan =
            plan::make_plan(client.host(), client.probed_speeds(), edit_history_, {}, client.now());
        work_left_ = plan.apps.at(0).work_left;
        next_look_ = client.now() + plan::next_pass(client.host());
        if (!plan::is_due_now(plan) || plan.changes.empty()) return;
        edit_history_ =
            edit_history_.after(values_of(client.host().projects), plan.changes, client.now());
        client.apply(plan.changes);
        client.restart(our_outage);
        client_started_ = client.now() + Seconds{1};
    }

    Seconds work_left() const { return work_left_; }

private:
    // As the store does.
    static void forget_old_runs(std::vector<TaskRun>& runs) {
        if (runs.empty()) return;
        const auto card = runs.back().card;
        while (static_cast<std::size_t>(std::ranges::count(runs, card, &TaskRun::card)) >
               plan::runs_kept) {
            runs.erase(std::ranges::find(runs, card, &TaskRun::card));
        }
    }

    EditHistory edit_history_;
    WallTime client_started_{Seconds{1}};
    WallTime next_look_{};
    Seconds work_left_{};
};

std::string percent(const std::vector<double>& errors) {
    return errors.empty() ? "-" : fmt::format("{:.0f}%", 100 * quantile(errors, 0.5));
}

// Prints its row, and returns whether the goals are met.
bool simulate(const HostModel& model, Policy policy, unsigned seed) {
    Client client{model, seed};
    Watcher watcher;
    std::vector<double> clients_errors, our_errors;
    for (long step = 1; client.now() < WallTime{duration}; ++step) {
        const bool tasks_changed = client.advance();
        const auto is_every = [&](Seconds period) {
            return step % std::lround(period / tick) == 0;
        };
        if (policy == Policy::script && (step == 1 || is_every(std::chrono::days{1}))) {
            run_script(client);
        }
        if (policy == Policy::watch) watcher.look(client, tasks_changed);
        if (!is_every(std::chrono::hours{1}) ||
            client.fewest_ended_on_a_card() < tasks_to_learn_from) {
            continue;
        }
        clients_errors.push_back(
            std::abs(client.estimated_work_left() / client.true_work_left() - 1));
        if (policy == Policy::watch) {
            our_errors.push_back(std::abs(watcher.work_left() / client.true_work_left() - 1));
        }
    }

    const Tally& tally = client.tally();
    const double restarts_a_turnover = tally.restarts / client.turnovers();
    fmt::print("| {} | {} | {} | {} | {} | {:.2f} | {:.3f}% | {} | {} |\n",
               policy == Policy::nothing ? model.name : "",
               std::array{"nothing", "script", "`watch`"}.at(static_cast<std::size_t>(policy)),
               tally.finished, tally.aborts, tally.restarts, restarts_a_turnover,
               100 * tally.lost / tally.busy, percent(clients_errors), percent(our_errors));
    // A host that needs no help would prove nothing.
    if (policy != Policy::watch) return policy == Policy::script || tally.aborts > 0;
    return tally.aborts == 0 && restarts_a_turnover <= 1 && tally.lost / tally.busy < 0.001 &&
           !our_errors.empty() && quantile(our_errors, 0.5) <= 0.1;
}

}  // namespace
}  // namespace retime::simulation

int main(int argc, char** argv) try {
    using namespace retime::simulation;
    const unsigned seed = argc > 1 ? retime::parse_number<unsigned>(argv[1]).value() : 1;
    fmt::print(
        "| Simulated host | Policy | Finished | Aborts | Restarts | A turnover | Work lost | "
        "Client's estimate off by | Ours |\n"
        "|---|---|---|---|---|---|---|---|---|\n");
    bool met = true;
    for (const HostModel& model : host_models()) {
        for (const Policy policy : {Policy::nothing, Policy::script, Policy::watch}) {
            met = simulate(model, policy, seed) && met;
        }
    }
    return met ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "usage: simulate [SEED] (%s)\n", error.what());
    return 2;
}
