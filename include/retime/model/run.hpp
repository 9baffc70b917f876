// One task's stay on a card, as we saw it. BOINC itself keeps no record of which card ran what.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "retime/model/card.hpp"

namespace retime {

enum class TaskOutcome { running, succeeded, timed_out, failed, unknown };
inline constexpr std::array outcome_names{"running", "succeeded", "timed-out", "failed", "unknown"};

constexpr std::string_view to_string(TaskOutcome outcome) {
    return outcome_names.at(static_cast<std::size_t>(outcome));
}

// What an exit status says of the app. An end that the user, the server or the network brought
// about says nothing, and is `unknown`.
TaskOutcome outcome_of(int exit_status, Seconds elapsed);

struct TaskRun {
    std::string task;
    std::string version;  // its key
    std::string version_label;
    std::optional<CardId> card;  // none if it changed card, or ran where we did not see it
    std::string card_name;       // empty for a CPU task, followed only for its progress and limit
    Ops estimate;                // 0 where its run time says nothing of its version
    Seconds limit{};
    Seconds elapsed{};
    double fraction_done = 0;
    Seconds fraction_done_at{};  // when that figure was first seen
    bool has_checkpointed = false;
    TaskOutcome outcome = TaskOutcome::running;
    WallTime seen{};        // when it was last seen to run, or when the client says that it ended
    Seconds first_limit{};  // the one that it came with; 0 if that is not known

    bool was_saved() const;
};

// A task that has finished after the limit that it came with.
struct SavedTask {
    std::string project;
    std::string task;
    Seconds elapsed{};
    Seconds first_limit{};
};

// An app that has no code for a card fails well within this.
inline constexpr Seconds quick_failure_time{60};

// Whether it got past the point where such an app fails.
bool shows_that_it_runs(const TaskRun& run);

// The runs of one app version on one card, or a project's job log from before we watched it.
struct RunGroup {
    std::string project;
    std::string project_name;
    std::string version;  // empty for the job log
    std::optional<CardId> card;
    std::string card_name;
    std::vector<TaskRun> runs;

    std::string title() const;  // the project's name and the version
    std::size_t count(TaskOutcome outcome) const;
    std::size_t count_saved() const;

    // From the start of the first run to the last sight of any.
    WallTime from() const;
    WallTime to() const;

    // Those that succeeded, over that time. None if it is too short to tell.
    std::optional<double> tasks_per_day() const;

    // Of the run times of those that succeeded.
    std::optional<Seconds> quantile(double share) const;
};

// The least value that `share` of the values do not exceed. There must be one.
double quantile(std::vector<double> values, double share);

// Where the slow tail is taken to begin.
inline constexpr double tail_share = 0.99;

}  // namespace retime
