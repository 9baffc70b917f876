#include "retime/model/run.hpp"

#include <algorithm>
#include <cmath>

namespace retime {

// Many apps exit with CUDA's error code, and some of those are BOINC's codes too. 209 is taken for
// CUDA's "no kernel image", since the client gives it only under max_overdue_days.
TaskOutcome outcome_of(int exit_status, Seconds elapsed) {
    switch (exit_status) {
        case 0: return TaskOutcome::succeeded;
        case 197: return TaskOutcome::timed_out;
        case 200:  // not started by its deadline
        case 201:  // not started, as its card has gone
            return elapsed > Seconds{0} ? TaskOutcome::failed : TaskOutcome::unknown;
        case 199:   // aborted as the client quit
        case 202:   // aborted by the project
        case 203:   // aborted by the user
        case -186:  // a download failed
        case -187:  // an upload failed
        case -197:  // aborted by the user, on an old client
        case -221:  // aborted by the project, on an old client
            return TaskOutcome::unknown;
        default: return TaskOutcome::failed;
    }
}

// The client looks at the limit once a second.
bool TaskRun::was_saved() const {
    return outcome == TaskOutcome::succeeded && first_limit > Seconds{} &&
           elapsed > first_limit + Seconds{1};
}

bool shows_that_it_runs(const TaskRun& run) {
    return run.outcome == TaskOutcome::succeeded ||
           (run.outcome != TaskOutcome::failed && run.elapsed > quick_failure_time &&
            run.fraction_done > 0);
}

std::string RunGroup::title() const {
    return project_name + ": " + (version.empty() ? "other tasks, from the job log" : version);
}

std::size_t RunGroup::count(TaskOutcome outcome) const {
    return static_cast<std::size_t>(std::ranges::count(runs, outcome, &TaskRun::outcome));
}

std::size_t RunGroup::count_saved() const {
    return static_cast<std::size_t>(std::ranges::count_if(runs, &TaskRun::was_saved));
}

WallTime RunGroup::from() const {
    WallTime first = to();
    for (const TaskRun& run : runs) first = std::min(first, run.seen - run.elapsed);
    return first;
}

WallTime RunGroup::to() const {
    return runs.empty() ? WallTime{} : std::ranges::max_element(runs, {}, &TaskRun::seen)->seen;
}

std::optional<double> RunGroup::tasks_per_day() const {
    const Seconds time = to() - from();
    if (time < std::chrono::hours{1}) return std::nullopt;
    return static_cast<double>(count(TaskOutcome::succeeded)) * (std::chrono::hours{24} / time);
}

std::optional<Seconds> RunGroup::quantile(double share) const {
    std::vector<double> times;
    for (const TaskRun& run : runs) {
        if (run.outcome == TaskOutcome::succeeded) times.push_back(run.elapsed.count());
    }
    if (times.empty()) return std::nullopt;
    return Seconds{retime::quantile(std::move(times), share)};
}

double quantile(std::vector<double> values, double share) {
    const double rank = std::ceil(share * static_cast<double>(values.size()));
    const auto at = values.begin() + static_cast<std::ptrdiff_t>(std::max(rank, 1.0)) - 1;
    std::nth_element(values.begin(), at, values.end());
    return *at;
}

}  // namespace retime
