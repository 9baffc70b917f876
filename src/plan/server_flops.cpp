// The server's side of this is estimate_flops, in BOINC's sched/sched_version.cpp.
#include "server_flops.hpp"

#include <numeric>
#include <unordered_map>

namespace retime::plan {
namespace {

using Jobs = std::span<const LoggedJob* const>;

// A figure drifts by less than this from one reply, or one benchmark, to the next.
constexpr double greatest_drift = 1.1;

// The server's average lags, and a few tasks on a slow card move ours.
constexpr double greatest_disagreement = 1.3;

// A job further than this from every version's figure is from a version that has gone.
constexpr double farthest_figure = 3;

template <class Value>
double mean_of(Jobs jobs, Value value) {
    double sum = 0;
    for (const LoggedJob* job : jobs) sum += value(*job);
    return sum / static_cast<double>(jobs.size());
}

// The figure that a server would learn from these jobs.
Flops learnt_from(Jobs jobs) {
    return Flops{1 / mean_of(jobs, [](const LoggedJob& job) {
                     return job.elapsed.count() / job.estimate.value;
                 })};
}

double distance(const VersionFlops& version, const LoggedJob& job) {
    return std::min(factor_between(version.server.value, job.flops.value),
                    factor_between(version.at(job.finished).value, job.flops.value));
}

// Several versions can have one figure.
template <class Distance>
std::vector<std::size_t> nearest(std::span<const VersionFlops> versions, double farthest,
                                 Distance distance_of) {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < versions.size(); ++i) {
        const double distance = distance_of(versions[i]);
        if (distance < farthest) found.clear();
        if (distance <= farthest) found.push_back(i);
        farthest = std::min(farthest, distance);
    }
    return found;
}

std::vector<std::size_t> nearest_to(const LoggedJob& job, std::span<const VersionFlops> versions,
                                    double farthest) {
    return nearest(versions, farthest,
                   [&](const VersionFlops& version) { return distance(version, job); });
}

// For jobs that ran under one figure, which no version has now. When a server begins to go by the
// host's results its figure jumps, to the speed of just such jobs.
std::vector<std::size_t> versions_that_had(Jobs jobs, std::span<const VersionFlops> versions) {
    const Flops speed = learnt_from(jobs);
    auto found = nearest(versions, greatest_disagreement, [&](const VersionFlops& version) {
        return factor_between(version.server.value, speed.value);
    });
    return found.empty() ? nearest_to(*jobs.front(), versions, farthest_figure) : found;
}

bool agrees(double a, double b) {
    return factor_between(a, b) <= greatest_disagreement;
}

// On the anonymous platform the server scales each new task instead, to the host's mean time.
bool are_tasks_scaled(const Project& project, std::size_t version, const VersionFlops& flops,
                      Jobs jobs) {
    const auto overrun = [](const LoggedJob& job) {
        return job.elapsed / (job.estimate / job.flops);
    };
    if (agrees(mean_of(jobs, overrun), 1)) return true;

    // The log may be mostly from before that began, which leaves the newer half of the queue.
    std::vector<double> estimates;
    for (const Task& task : project.tasks) {
        if (task.version != version || task.finished) continue;
        estimates.push_back(
            (project.workunits[task.workunit].estimate / flops.at(task.received)).count());
    }
    if (estimates.empty()) return false;
    const auto newer = std::span{estimates}.subspan(estimates.size() / 2);
    return agrees(std::reduce(newer.begin(), newer.end()) / static_cast<double>(newer.size()),
                  mean_of(jobs, [](const LoggedJob& job) { return job.elapsed.count(); }));
}

}  // namespace

std::vector<VersionJobs> attribute_jobs(const Project& project,
                                        std::span<const VersionFlops> versions) {
    std::vector<VersionJobs> by_version(versions.size());
    if (project.recent_jobs.empty()) return by_version;
    const auto add = [&](Jobs jobs, const std::vector<std::size_t>& owners, bool is_unseen) {
        for (const std::size_t owner : owners) {
            VersionJobs& own = by_version[owner];
            own.all.insert(own.all.end(), jobs.begin(), jobs.end());
            if (is_unseen) own.unseen.insert(own.unseen.end(), jobs.begin(), jobs.end());
        }
    };
    std::unordered_map<std::string, std::size_t> version_by_key;
    for (std::size_t i = 0; i < versions.size(); ++i) {
        version_by_key.emplace(key_of(project.versions[i]), i);
    }
    std::unordered_map<std::string_view, const TaskRun*> runs;
    for (const TaskRun& run : project.runs) runs.emplace(run.task, &run);

    std::vector<const LoggedJob*> rest;
    for (const LoggedJob& job : project.recent_jobs) {
        const std::array one{&job};
        if (const auto seen = runs.find(job.task); seen != runs.end()) {
            const TaskRun& run = *seen->second;
            const auto version = version_by_key.find(run.version);
            if (version == version_by_key.end() || run.estimate.value == 0) continue;
            add(one, {version->second}, run.card_name.empty());
        } else if (const auto owners = nearest_to(job, versions, greatest_drift); !owners.empty()) {
            add(one, owners, true);
        } else {
            rest.push_back(&job);
        }
    }

    std::ranges::sort(rest, {}, &LoggedJob::flops);
    for (auto first = rest.begin(); first != rest.end();) {
        const auto end = std::find_if(first, rest.end(), [&](const LoggedJob* job) {
            return job->flops / (*first)->flops > greatest_drift;
        });
        const Jobs group{first, end};
        add(group, versions_that_had(group, versions), true);
        first = end;
    }
    return by_version;
}

bool is_blind_guess(Flops server, const Resources& resources, Flops cpu_speed) {
    constexpr double cpus_to_a_gpu = 10;
    // The server does not know the shares in app_config.xml. Its own are a card and part of a CPU.
    constexpr double usual_guess = cpus_to_a_gpu + 0.5;
    return std::ranges::any_of(
        std::array{resources.cpus + cpus_to_a_gpu * resources.gpus, usual_guess},
        [&](double guess) { return factor_between(server / cpu_speed, guess) <= greatest_drift; });
}

FlopsBasis basis_of(const Host& host, const Project& project, std::size_t version,
                    const VersionFlops& flops, const VersionJobs& jobs) {
    const bool has_enough = jobs.all.size() >= results_to_learn_from;
    if (project.has_app_info && has_enough && are_tasks_scaled(project, version, flops, jobs.all)) {
        return FlopsBasis::host_average;
    }
    if (is_blind_guess(flops.server, project.versions[version].resources, host.cpu_speed)) {
        return FlopsBasis::no_card;
    }
    if (!has_enough) return FlopsBasis::best_card;
    if (!project.has_app_info && agrees(learnt_from(jobs.all).value, flops.server.value)) {
        return FlopsBasis::host_average;
    }
    const auto under_this_figure = std::ranges::count_if(
        jobs.all, [&](const LoggedJob* job) { return distance(flops, *job) <= greatest_drift; });
    // Only old or altered servers still have the client use its DCF.
    return project.uses_dcf || static_cast<std::size_t>(under_this_figure) >= results_to_learn_from
               ? FlopsBasis::not_learnt
               : FlopsBasis::best_card;
}

}  // namespace retime::plan
