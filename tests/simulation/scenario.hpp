// What is simulated: a host, its project's server, and how the apps checkpoint.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fake/server.hpp"
#include "server.hpp"

namespace retime::simulation {

struct CardModel {
    double slowdown = 1;         // in real tasks
    double probed_slowdown = 1;  // what the probe and the card's peak make of it
};

struct HostModel {
    std::string name;
    std::vector<CardModel> cards;  // fastest first
    Seconds task_time{};           // of an ordinary task, where the slowdown is 1
    int tasks_per_card = 1;
    double hard_share = 0;      // of tasks that take 2 to 6 times as long
    double contention = 1;      // how many times slower the cards are for 8 hours of each day
    std::size_t best_card = 0;  // the one that the client describes to the server

    // For one client of a split host.
    bool runs_cpu_tasks = true;
    std::optional<double> recorded_slowdown;  // the mean that the server has from before the split
};

struct Checkpoints {
    std::string name;
    fake::CheckpointHabit habit;
};

struct Scenario {
    HostModel host;
    Regime regime = Regime::learnt;
    Checkpoints checkpoints;

    // "50 to 1 | learnt | never": its first cells in the table.
    std::string label() const;
};

// Every host under every server and with every habit, or else a part of those in which each host
// still meets each server and each habit.
std::vector<Scenario> scenarios(bool every_combination);

// A scenario for each client after `split`, fastest card first. A host of like cards stays whole.
std::vector<Scenario> split(const Scenario& whole);

}  // namespace retime::simulation
