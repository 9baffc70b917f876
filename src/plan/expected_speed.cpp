#include "expected_speed.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

// From this many runs on a card, its benchmark no longer counts.
constexpr double convincing_samples = 8;

// A job further than this from every version's figure is from one that has gone.
constexpr double farthest_figure = 3;

// Before this, start-up time weighs too much in a running task's pace.
constexpr double telling_fraction = 0.1;

// A task that timed out without a word may have been slow, or hung. It counts only until others
// succeed, and only so far, or each hung task would multiply the limits again.
constexpr std::size_t successes_that_outweigh_silence = 3;
constexpr double greatest_silent_overrun = 30;

Timings timings_on(const Card& card, const Project& project, std::string_view version,
                   Flops feared) {
    Timings timings;
    std::vector<const TaskRun*> silent;
    std::size_t successes = 0;
    for (const TaskRun& run : project.runs) {
        const bool is_relevant =
            run.card == card.id && run.version == version && run.card_name == card.name;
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
    if (successes >= successes_that_outweigh_silence) return timings;
    for (const TaskRun* run : silent) {
        timings.add(run->estimate,
                    std::min(run->elapsed, run->estimate / feared * greatest_silent_overrun));
    }
    return timings;
}

double weight_of(std::size_t samples) {
    return std::min(1.0, static_cast<double>(samples) / convincing_samples);
}

Flops between(Flops guess, Flops seen, double weight) {
    return guess * std::pow(seen / guess, weight);
}

// Good news for one card is no reason to fear less of another.
void scale(ExpectedSpeed& expectation, double factor) {
    expectation.typical = expectation.typical * factor;
    expectation.worst = expectation.worst * std::min(factor, 1.0);
}

void correct_by_log(ExpectedSpeeds& expectations, const Timings& logged) {
    const double factor = logged.typical() / mean_speed(expectations);
    ExpectedSpeed* slowest = nullptr;
    for (auto& [card, expectation] : expectations) {
        scale(expectation, factor);
        if (slowest == nullptr || expectation.worst <= slowest->worst) slowest = &expectation;
    }
    slowest->worst = std::min(slowest->worst, logged.tail());
}

}  // namespace

Flops mean_speed(const ExpectedSpeeds& expectations) {
    double sum = 0;
    for (const auto& entry : expectations) sum += entry.second.typical.value;
    return Flops{sum / static_cast<double>(expectations.size())};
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

std::vector<Timings> attribute_jobs(const Project& project,
                                    std::span<const std::vector<Flops>> figures) {
    std::vector<Timings> timings(figures.size());
    if (project.recent_jobs.empty() || figures.empty()) return timings;
    std::unordered_set<std::string_view> seen;
    for (const TaskRun& run : project.runs) {
        if (!run.card_name.empty()) seen.insert(run.task);
    }

    std::vector<double> distances(figures.size());
    for (const LoggedJob& job : project.recent_jobs) {
        if (seen.contains(job.task)) continue;
        const auto distance = [&](Flops figure) {
            return std::max(job.flops / figure, figure / job.flops);
        };
        for (std::size_t i = 0; i < figures.size(); ++i) {
            distances[i] = distance(std::ranges::min(figures[i], {}, distance));
        }
        const double nearest = std::min(std::ranges::min(distances), farthest_figure);
        for (std::size_t i = 0; i < figures.size(); ++i) {
            if (distances[i] <= nearest) timings[i].add(job.estimate, job.elapsed);
        }
    }
    return timings;
}

ExpectedSpeeds corrected(ExpectedSpeeds expectations, const Timings& logged,
                         const std::vector<Card>& cards, const Project& project,
                         std::string_view version) {
    std::map<CardId, Timings> observed;
    for (const Card& card : cards) {
        if (!expectations.contains(card.id)) continue;
        Timings timings = timings_on(card, project, version, expectations.at(card.id).worst);
        if (timings.count() > 0) observed.emplace(card.id, std::move(timings));
    }
    if (logged.count() > 0) correct_by_log(expectations, logged);
    if (observed.empty()) return expectations;

    // Where the server is wrong about a version, it is as wrong on the cards not yet seen.
    double surprise = 0;
    for (const auto& [card, timings] : observed) {
        surprise += weight_of(timings.count()) *
                    std::log(timings.typical() / expectations.at(card).typical);
    }
    for (auto& [card, expectation] : expectations) {
        const auto found = observed.find(card);
        if (found == observed.end()) {
            scale(expectation, std::exp(surprise / static_cast<double>(observed.size())));
            continue;
        }
        const Timings& timings = found->second;
        const double weight = weight_of(timings.count());
        // One slow run is believed at once.
        expectation = {std::min(timings.tail(), between(expectation.worst, timings.tail(), weight)),
                       between(expectation.typical, timings.typical(), weight), timings.count()};
    }
    return expectations;
}

bool is_known_to_checkpoint(const Project& project, std::size_t version) {
    const std::string key = key_of(project.versions[version]);
    return std::ranges::any_of(
               project.runs,
               [&](const TaskRun& run) { return run.has_checkpointed && run.version == key; }) ||
           std::ranges::any_of(project.tasks, [&](const Task& task) {
               return task.version == version && task.progress && task.progress->saved > Seconds{0};
           });
}

}  // namespace retime::plan
