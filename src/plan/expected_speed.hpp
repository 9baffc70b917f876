// How fast an app version runs on each card, and what real tasks say about that.
#pragma once

#include <map>
#include <span>

#include "retime/model/plan.hpp"

namespace retime::plan {

struct ExpectedSpeed {
    Flops typical;  // estimates come from this
    Flops worst;    // alarms from this: a hard task, on the likely reading of the server's `flops`
    Flops feared;   // and bounds from this: the same, on the slowest reading
    std::size_t samples = 0;
    bool is_spare = false;  // max_concurrent lets the earlier cards take all the tasks
};

using ExpectedSpeeds = std::map<CardId, ExpectedSpeed>;

// Of the cards that are not spare.
Flops mean_speed(const ExpectedSpeeds& speeds);

// The card for which this speed is the least. There must be one.
CardId slowest_card(const ExpectedSpeeds& speeds, Flops ExpectedSpeed::*speed);

// The `rsc_fpops_est` of the real tasks to go by. By default, any.
struct SizeRange {
    Ops least;
    Ops most{1e300};
    bool contains(Ops size) const { return size >= least && size <= most; }
};

// The tasks that were timed, as total work over total time and as the slow tail.
class Timings {
public:
    Timings() = default;
    Timings(std::span<const LoggedJob* const> jobs, SizeRange sizes);

    void add(Ops work, Seconds time);

    std::size_t count() const { return paces_.size(); }

    // A ratio of sums gets a whole queue right. A median would miss the hard tasks.
    Flops typical() const { return Flops{work_.value / time_.count()}; }
    Flops tail() const;
    Flops fastest() const;

private:
    Ops work_;
    Seconds time_{};
    std::vector<double> paces_;  // seconds an operation
};

// The job log does not say which card ran what, so it scales all of them together.
void correct_by_log(ExpectedSpeeds& speeds, const Timings& logged, FlopsBasis basis);

// Corrects each card by the runs that we saw on it. `version` is a key.
void correct_by_runs(ExpectedSpeeds& speeds, const std::vector<Card>& cards, const Project& project,
                     std::string_view version, SizeRange sizes);

// How far this many runs on a card outweigh its benchmark, from 0 to 1.
double weight_of(std::size_t samples);

// What the tasks of a version have been seen to do.
struct AppHabits {
    bool checkpoints = false;
    bool reports_progress = false;
};

AppHabits habits_of(const Project& project, std::size_t version);

}  // namespace retime::plan
