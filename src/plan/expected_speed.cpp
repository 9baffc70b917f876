#include "expected_speed.hpp"

#include <algorithm>
#include <cmath>

#include "retime/plan/limits.hpp"
#include "server_flops.hpp"

namespace retime::plan {
namespace {

// From this many runs on a card, its benchmark no longer counts.
constexpr double convincing_samples = 8;

// Cards that are closer in speed than this cannot be told apart in the job log.
constexpr double telling_ratio = 2;

// Before this, start-up time weighs too much in a running task's pace.
constexpr double telling_fraction = 0.1;

// A task that timed out without a word may have been slow, or hung. It counts only until others
// succeed, and only so far, or each hung task would multiply the limits again.
constexpr std::size_t successes_that_outweigh_no_progress = 3;
constexpr double greatest_silent_overrun = 30;

Timings timings_on(const Card& card, const Project& project, std::string_view version,
                   SizeRange sizes, Flops feared) {
    Timings timings;
    std::vector<const TaskRun*> silent;
    std::size_t successes = 0;
    for (const TaskRun& run : project.runs) {
        const bool is_relevant = run.card == card.id && run.estimate.value > 0 &&
                                 sizes.contains(run.estimate) && run.version == version &&
                                 run.card_name == card.name;
        if (!is_relevant || run.outcome == TaskOutcome::failed) continue;
        const Progress progress{.elapsed = run.elapsed,
                                .fraction_done = run.fraction_done,
                                .fraction_done_at = run.fraction_done_at};
        const bool timed_out = run.outcome == TaskOutcome::timed_out;
        if (run.outcome == TaskOutcome::succeeded) {
            timings.add(run.estimate, run.elapsed);
            ++successes;
        } else if (const auto time = projected_time(progress)) {
            if (timed_out || run.fraction_done >= telling_fraction) {
                timings.add(run.estimate, *time);
            }
        } else if (timed_out && run.fraction_done == 0) {
            silent.push_back(&run);
        }
    }
    if (successes >= successes_that_outweigh_no_progress) return timings;
    for (const TaskRun* run : silent) {
        timings.add(run->estimate,
                    std::min(run->elapsed, run->estimate / feared * greatest_silent_overrun));
    }
    return timings;
}

Flops between(Flops guess, Flops seen, double weight) {
    return guess * std::pow(seen / guess, weight);
}

// Good news for one card is no reason to fear less of another.
void scale_limits(ExpectedSpeed& speed, double factor) {
    speed.worst = speed.worst * factor;
    speed.feared = std::min(speed.feared * std::min(factor, 1.0), speed.worst);
}

// Of the cards that are not spare.
std::vector<Flops> typical_speeds(const ExpectedSpeeds& speeds) {
    std::vector<Flops> typical;
    for (const auto& entry : speeds) {
        if (!entry.second.is_spare) typical.push_back(entry.second.typical);
    }
    return typical;
}

Flops mean_of(const std::vector<Flops>& speeds) {
    double sum = 0;
    for (const Flops speed : speeds) sum += speed.value;
    return Flops{sum / static_cast<double>(speeds.size())};
}

// The speed that the logged jobs would have had, if our guess were right. A card whose tasks would
// stand out, and do not, has finished none: it is new, its tasks are aborted, or the log is short.
Flops speed_expected_in(const Timings& logged, const ExpectedSpeeds& speeds) {
    const std::vector<Flops> all = typical_speeds(speeds);
    const Flops fastest = std::ranges::max(all);
    const double spread = logged.fastest() / logged.tail();
    std::vector<Flops> shown = all;
    std::erase_if(shown, [&](Flops speed) { return fastest / speed > spread * telling_ratio; });
    if (shown.size() == all.size() || logged.count() >= results_to_learn_from) {
        return mean_of(shown);
    }
    return std::ranges::min(
        all, {}, [&](Flops speed) { return factor_between(speed.value, logged.typical().value); });
}

// Whether the slow card's tasks stand out in the log, about where they should.
bool shows_slow_card(const Timings& logged, const ExpectedSpeeds& speeds) {
    constexpr double slack = 1.25;
    const auto [slowest, fastest] = std::ranges::minmax(typical_speeds(speeds));
    const double ratio = fastest / slowest;
    return logged.count() >= results_to_learn_from && ratio >= telling_ratio &&
           logged.fastest() / logged.tail() * slack >= ratio && logged.tail() <= slowest * slack;
}

}  // namespace

double weight_of(std::size_t samples) {
    return std::min(1.0, static_cast<double>(samples) / convincing_samples);
}

Flops mean_speed(const ExpectedSpeeds& speeds) {
    return mean_of(typical_speeds(speeds));
}

CardId slowest_card(const ExpectedSpeeds& speeds, Flops ExpectedSpeed::*speed) {
    return std::ranges::min_element(speeds, {},
                                    [&](const auto& entry) { return entry.second.*speed; })
        ->first;
}

Timings::Timings(std::span<const LoggedJob* const> jobs, SizeRange sizes) {
    for (const LoggedJob* job : jobs) {
        if (sizes.contains(job->estimate)) add(job->estimate, job->elapsed);
    }
}

void Timings::add(Ops work, Seconds time) {
    if (work.value <= 0 || time <= Seconds{0}) return;
    work_.value += work.value;
    time_ += time;
    paces_.push_back(time.count() / work.value);
}

Flops Timings::tail() const {
    return Flops{1 / quantile(paces_, tail_share)};
}

// The odd task ends at once, on any card.
Flops Timings::fastest() const {
    constexpr double share_of_odd_tasks = 0.1;
    return Flops{1 / quantile(paces_, share_of_odd_tasks)};
}

void correct_by_log(ExpectedSpeeds& speeds, const Timings& logged, FlopsBasis basis) {
    if (logged.count() == 0) return;
    const double surprise = logged.typical() / speed_expected_in(logged, speeds);
    // The server's average and the log agree, and a guess at the cards is no reason to doubt both.
    const double of_estimates =
        basis == FlopsBasis::host_average ? logged.typical() / mean_speed(speeds) : surprise;
    for (auto& entry : speeds) {
        entry.second.typical = entry.second.typical * of_estimates;
        scale_limits(entry.second,
                     std::min(surprise, std::pow(surprise, weight_of(logged.count()))));
    }
    const Flops tail = logged.tail();
    ExpectedSpeed& slowest = speeds.at(slowest_card(speeds, &ExpectedSpeed::worst));
    slowest.worst = std::min(slowest.worst, tail);
    slowest.feared = std::min(slowest.feared, tail);
    if (!shows_slow_card(logged, speeds)) return;
    for (auto& entry : speeds) {
        if (!entry.second.is_spare) entry.second.worst = std::max(entry.second.worst, tail);
    }
}

void correct_by_runs(ExpectedSpeeds& speeds, const std::vector<Card>& cards, const Project& project,
                     std::string_view version, SizeRange sizes) {
    std::map<CardId, Timings> observed;
    for (const Card& card : cards) {
        if (!speeds.contains(card.id)) continue;
        Timings timings = timings_on(card, project, version, sizes, speeds.at(card.id).feared);
        if (timings.count() > 0) observed.emplace(card.id, std::move(timings));
    }
    if (observed.empty()) return;

    // Where the server is wrong about a version, it is as wrong on the cards not yet seen.
    double sum = 0;
    for (const auto& [card, timings] : observed) {
        sum += weight_of(timings.count()) * std::log(timings.typical() / speeds.at(card).typical);
    }
    const double surprise = std::exp(sum / static_cast<double>(observed.size()));
    for (auto& [card, speed] : speeds) {
        const auto found = observed.find(card);
        if (found == observed.end()) {
            speed.typical = speed.typical * surprise;
            scale_limits(speed, surprise);
            continue;
        }
        const Timings& timings = found->second;
        const double weight = weight_of(timings.count());
        const Flops tail = timings.tail();
        speed.typical = between(speed.typical, timings.typical(), weight);
        // One slow run is believed at once.
        speed.worst = std::min(tail, between(speed.worst, tail, weight));
        speed.feared = std::min(speed.worst, between(speed.feared, tail, weight));
        speed.samples = timings.count();
    }
}

AppHabits habits_of(const Project& project, std::size_t version) {
    AppHabits habits;
    const std::string key = key_of(project.versions[version]);
    for (const TaskRun& run : project.runs) {
        if (run.version != key) continue;
        habits.checkpoints |= run.has_checkpointed;
        habits.reports_progress |= run.fraction_done > 0;
    }
    for (const Task& task : project.tasks) {
        if (task.version != version || !task.progress) continue;
        habits.checkpoints |= task.progress->saved > Seconds{0};
        habits.reports_progress |= task.progress->fraction_done > 0;
    }
    return habits;
}

}  // namespace retime::plan
