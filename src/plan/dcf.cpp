#include "retime/plan/dcf.hpp"

#include <algorithm>
#include <cmath>

namespace retime::plan {
namespace {

// Well inside 0.02 and 80, beyond which the client stops fetching work.
constexpr double lowest_dcf = 0.05;
constexpr double highest_dcf = 50;

// The log names no app, so a job is put down to the version whose `flops` it is nearest to.
Flops planned_flops_for(const LoggedJob& job, std::span<const Retiming> versions) {
    const auto distance = [&](Flops flops) { return std::abs(std::log(job.flops / flops)); };
    return std::ranges::min(versions, {},
                            [&](const Retiming& version) {
                                return std::min(distance(version.server),
                                                distance(version.planned));
                            })
        .planned;
}

}  // namespace

std::optional<double> fit_dcf(std::span<const LoggedJob> jobs, std::span<const Retiming> versions) {
    if (jobs.empty() || versions.empty()) return std::nullopt;
    // A ratio of sums gets the whole queue right. A median would describe the fast card alone,
    // since that card finishes most of the jobs.
    Seconds elapsed{};
    Seconds estimated{};
    for (const LoggedJob& job : jobs) {
        elapsed += job.elapsed;
        estimated += job.estimate / planned_flops_for(job, versions);
    }
    return std::round(std::clamp(elapsed / estimated, lowest_dcf, highest_dcf) * 1000) / 1000;
}

}  // namespace retime::plan
