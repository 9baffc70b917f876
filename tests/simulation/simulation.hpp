// One scenario under one policy, on the fake client and clock.
#pragma once

#include <optional>

#include "retime/model/event.hpp"
#include "scenario.hpp"

namespace retime::simulation {

enum class Policy {
    nothing,
    script,  // once a day: quit, set each bound to 25 times its estimate and the DCF to 1, start
    watch,   // the product's own, with default options
    split,   // the same, for one client of a split host; estimates count once its record has learnt
};

struct Figures {
    int finished = 0;
    int aborts = 0;
    int needless_aborts = 0;  // counted under watch alone
    int other_losses = 0;     // tasks that failed, were dropped, or never arrived
    int restarts = 0;

    Seconds capacity{};  // of the cards and the CPUs together
    Seconds wasted{};    // discarded, or spent on tasks that were aborted
    Seconds idle{};      // of the cards

    // The median relative error in the time left for the GPU queue.
    double clients_error = 0;
    double our_error = 0;  // under watch alone

    // Under split alone.
    std::optional<Seconds> learnt_after;
    int restarts_once_learnt = 0;
};

struct Conditions {
    int days = 30;
    unsigned seed = 1;
    bool tells_events = false;  // on the standard error
};

Figures simulate(const Scenario& scenario, Policy policy, const Conditions& conditions);

}  // namespace retime::simulation
