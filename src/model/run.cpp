#include "retime/model/run.hpp"

#include <algorithm>
#include <cmath>

namespace retime {

bool shows_that_it_runs(const TaskRun& run) {
    return run.outcome == TaskOutcome::succeeded ||
           (run.outcome != TaskOutcome::failed && run.elapsed > quick_failure_time &&
            run.fraction_done > 0);
}

std::size_t RunGroup::count(TaskOutcome ending) const {
    return static_cast<std::size_t>(std::ranges::count(runs, ending, &TaskRun::outcome));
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
