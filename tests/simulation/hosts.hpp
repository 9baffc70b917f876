// The simulated hosts.
#pragma once

#include <string>
#include <vector>

#include "retime/model/units.hpp"

namespace retime::simulation {

struct CardModel {
    double slowdown = 1;         // in real tasks
    double probed_slowdown = 1;  // what the probe would make of it
};

struct HostModel {
    std::string name;
    std::vector<CardModel> cards;
    int tasks_per_card = 1;
    Seconds task_time{};    // the server's estimate, and an ordinary task's time on the best card
    double hard_share = 0;  // of tasks that take 2 to 6 times as long
    double contention = 1;  // how many times slower the cards are for 8 hours of each day
};

std::vector<HostModel> host_models();

}  // namespace retime::simulation
