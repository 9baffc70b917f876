// A BOINC client and its server, reduced to the rules that bear on limits and estimates. The
// server's flops describes the best card, and comes again with every batch of tasks.
#pragma once

#include <random>
#include <utility>

#include "hosts.hpp"
#include "retime/model/plan.hpp"

namespace retime::simulation {

inline constexpr Seconds tick{10};

struct Tally {
    int finished = 0;
    int aborts = 0;
    int restarts = 0;
    Seconds busy{};  // over all places on all cards
    Seconds lost{};
};

class Client {
public:
    Client(HostModel model, unsigned seed);

    // Returns whether a task started or ended.
    bool advance();

    // Tasks go back to their checkpoints and get new limits, and the cards idle for `outage`.
    void restart(Seconds outage);

    void apply(const std::vector<Change>& changes);

    Host& host() { return host_; }
    Project& project() { return host_.projects.front(); }
    const Speeds& probed_speeds() const { return speeds_; }
    std::map<TaskId, TaskEnd> take_reports() { return std::exchange(reports_, {}); }
    WallTime now() const { return WallTime{clock_}; }
    const Tally& tally() const { return tally_; }

    double turnovers() const;
    int fewest_ended_on_a_card() const;

    // How long the queue will really take, and how long the client thinks it will.
    Seconds true_work_left() const;
    Seconds estimated_work_left() const;

private:
    struct Job {
        Seconds work{};  // on the best card, uncontended
        double saved_fraction = 0;
        Seconds limit{};
    };

    void fetch();
    bool start_tasks();
    std::optional<TaskEnd> run(std::size_t index);
    void end(std::size_t index, const TaskEnd& how);
    void reset_limit(std::size_t index);
    double total_speed() const;
    double uniform() { return std::generate_canonical<double, 32>(random_); }

    HostModel model_;
    std::mt19937 random_;
    Host host_;
    Speeds speeds_;
    std::vector<Job> jobs_;  // beside the project's tasks and workunits
    std::map<TaskId, TaskEnd> reports_;
    std::vector<int> ended_on_;
    Seconds clock_{};
    int fetched_ = 0;
    double queue_integral_ = 0;
    Tally tally_;
};

}  // namespace retime::simulation
