#include "flops_estimate.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "retime/plan/eligibility.hpp"

namespace retime::plan {
namespace {

// Well inside 0.02 and 80, beyond which the client stops fetching work.
constexpr double lowest_dcf = 0.05;
constexpr double highest_dcf = 50;

// We do not know a speed better than this, so a value that is as close is right already.
constexpr double tolerance = 1.1;

// A server's average of this host's results rests on as many tasks as ours does.
constexpr double tolerance_if_learnt = 1.25;

// How many times apart in size two tasks can be, and still say something of each other. Where the
// server scales tasks, those from before it began must not pass for those since.
double size_reach(const FlopsEstimate& flops) {
    return flops.is_cancelled() ? 1.25 : 30;
}

constexpr double size_classes_in_reach = 4;

long size_class(const FlopsEstimate& flops, Ops size) {
    return std::lround(size_classes_in_reach * std::log(std::max(size.value, 1.0)) /
                       std::log(size_reach(flops)));
}

SizeRange sizes_like(const FlopsEstimate& flops, long size_class) {
    const double reach = size_reach(flops);
    const double size = std::pow(reach, static_cast<double>(size_class) / size_classes_in_reach);
    return {Ops{size / reach}, Ops{size * reach}};
}

void settle_on(FlopsEstimate& flops, Flops wanted) {
    const auto is_right = [&](Flops value) {
        const bool is_learnt = flops.basis == FlopsBasis::host_average && value == flops.server;
        return factor_between(wanted.value, value.value) <=
               (is_learnt ? tolerance_if_learnt : tolerance);
    };
    if (!flops.is_editable() || is_right(flops.current.value)) return;
    flops.planned = is_right(flops.server) ? flops.server
                                           : Flops{std::clamp(std::round(wanted.value), 1.0, 1e40)};
}

// Fills in one FlopsEstimate, from the benchmarks and then from real tasks.
class Estimator {
public:
    Estimator(const Host& host, const Project& project, const Slowdowns& slowdowns)
        : host_(host), project_(project), slowdowns_(slowdowns) {}

    // `tasks` are its unfinished ones.
    void estimate(FlopsEstimate& flops, const AppVersion& version, const Resources& resources,
                  std::span<const Task* const> tasks, const VersionJobs& jobs) const {
        ExpectedSpeeds guess = cards_for(flops, version, resources, tasks);
        slowdowns_.scale_from(flops.is_cancelled() ? flops.current.value : flops.server,
                              flops.basis, guess);

        Forecast overall = learn(flops, guess, jobs, {});
        flops.cards = std::move(overall.cards);
        flops.from_runs = overall.mean;
        flops.samples = overall.samples;

        Seconds time{};
        Ops largest;
        for (const Task* task : tasks) {
            const Ops size = project_.workunits[task->workunit].estimate;
            const auto [entry, is_new] = flops.by_size.try_emplace(size_class(flops, size));
            if (is_new) entry->second = learn(flops, guess, jobs, sizes_like(flops, entry->first));
            if (size.value <= 0) continue;
            flops.queued.value += size.value;
            time += size / entry->second.mean;
            largest = std::max(largest, size);
        }
        if (time <= Seconds{0}) return;
        flops.from_runs = Flops{flops.queued.value / time.count()};
        flops.samples = flops.forecast(largest).samples;
    }

private:
    // Without their speeds. Also sets the number of places on them.
    ExpectedSpeeds cards_for(FlopsEstimate& flops, const AppVersion& version,
                             const Resources& resources, std::span<const Task* const> tasks) const {
        ExpectedSpeeds cards;
        const auto eligible = eligible_cards(host_.cards, project_, version, resources);
        const auto count = static_cast<double>(eligible.size());
        if (count > 0 && count >= resources.gpus) {
            // The shares on one card sum to 1 or less.
            const double gpus = std::max(resources.gpus, 0.01);
            const double cards_a_task =
                gpus < 1 ? 1 / std::floor(1 / gpus + 1e-6) : std::ceil(gpus);
            double places = std::floor(count / cards_a_task + 1e-6);
            for (const double most : {version.max_concurrent, project_.max_concurrent}) {
                if (most > 0) places = std::min(places, most);
            }
            flops.places = static_cast<std::size_t>(places);
            // A task gets the first card that has room.
            for (const CardId card : eligible) {
                const auto earlier = static_cast<double>(cards.size());
                cards[card].is_spare = earlier >= places * cards_a_task - 1e-6;
            }
        }
        // A running client may not have read the configuration that would keep it off a card.
        for (const Task* task : tasks) {
            const auto card = present_card(project_, *task);
            if (card && std::ranges::count(host_.cards, *card, &Card::id) > 0) {
                cards.try_emplace(*card);
            }
        }
        return cards;
    }

    Forecast learn(const FlopsEstimate& flops, ExpectedSpeeds cards, const VersionJobs& jobs,
                   SizeRange sizes) const {
        const Timings logged{jobs.unseen, sizes};
        std::size_t samples = logged.count();
        if (cards.empty()) return {{}, samples > 0 ? logged.typical() : flops.server, samples};

        correct_by_log(cards, logged, flops.basis);
        if (!flops.is_workunits_own) {
            correct_by_runs(cards, host_.cards, project_, flops.id.target, sizes);
        }
        for (const auto& entry : cards) samples += entry.second.samples;
        if (samples == 0 && flops.basis == FlopsBasis::no_card) {
            // Servers make that guess low on purpose, and most cards are well above it.
            for (auto& [card, speed] : cards) {
                speed.worst =
                    std::max(speed.worst, std::min(flops.server, slowdowns_.modest_speed(card)));
            }
        }
        const Flops mean = mean_speed(cards);
        return {std::move(cards), mean, samples};
    }

    const Host& host_;
    const Project& project_;
    const Slowdowns& slowdowns_;
};

}  // namespace

const Forecast& FlopsEstimate::forecast(Ops size) const {
    return by_size.at(size_class(*this, size));
}

FlopsEstimates::FlopsEstimates(const Host& host, const Project& project, const Slowdowns& slowdowns,
                               const EditHistory& edit_history) {
    const auto on_file = [&](std::string target, const Resources& resources) {
        FlopsEstimate flops{{Field::flops, project.url, std::move(target)}, resources.flops};
        flops.planned = resources.flops.value;
        flops.server = Flops{edit_history.original_of(flops.id, flops.planned.value)};
        return flops;
    };
    const Estimator estimator{host, project, slowdowns};

    std::vector<std::vector<const Task*>> queues(project.versions.size());
    std::map<std::size_t, std::vector<const Task*>> with_own_resources;
    for (const Task& task : project.tasks) {
        if (task.finished) continue;
        const bool has_own = project.workunits[task.workunit].own_resources.has_value();
        (has_own ? with_own_resources[task.workunit] : queues[task.version]).push_back(&task);
    }

    std::vector<VersionFlops> figures;
    for (const AppVersion& version : project.versions) {
        FlopsEstimate& flops =
            by_version_.emplace_back(on_file(key_of(version), version.resources));
        flops.in_app_info = project.has_app_info;
        flops.is_read_only = project.app_info_is_read_only;
        const Edit* const edit = edit_history.edit_behind(flops.id, flops.current.value.value);
        figures.push_back({flops.server, flops.current.value, edit ? edit->at : WallTime{}});
    }
    const std::vector<VersionJobs> jobs = attribute_jobs(project, figures);
    for (std::size_t i = 0; i < by_version_.size(); ++i) {
        const AppVersion& version = project.versions[i];
        by_version_[i].basis = basis_of(host, project, i, figures[i], jobs[i]);
        estimator.estimate(by_version_[i], version, version.resources, queues[i], jobs[i]);
    }

    // Such workunits share a version but not a program, so neither we nor the server learn of them.
    for (const auto& [index, tasks] : with_own_resources) {
        const Workunit& workunit = project.workunits[index];
        const Resources& resources = project.resources_of(*tasks.front());
        FlopsEstimate& own = by_workunit_[index] = on_file(workunit.name, resources);
        own.is_workunits_own = true;
        if (is_blind_guess(own.server, resources, host.cpu_speed)) own.basis = FlopsBasis::no_card;
        estimator.estimate(own, project.versions[tasks.front()->version], resources, tasks, {});
    }

    fit_dcf(project);
    for (FlopsEstimate& flops : by_version_) settle_on(flops, flops.from_runs * dcf_);
    for (auto& entry : by_workunit_) settle_on(entry.second, entry.second.from_runs * dcf_);

    std::set<const FlopsEstimate*> seen;
    for (const Task& task : project.tasks) {
        if (task.finished) continue;
        const FlopsEstimate& flops = of(task);
        if (!flops.cards.empty() && seen.insert(&flops).second) in_use_.push_back(&flops);
    }
}

// The DCF outlasts our `flops`, so it is fitted to the server's own figures. It scales every task,
// and so moves only as far as leaves no version's estimate further off than it is.
void FlopsEstimates::fit_dcf(const Project& project) {
    if (!project.uses_dcf) return;
    const double today = project.dcf.value;
    double least = 0;
    double most = 1e300;
    double by_samples = 0;  // sums of logarithms
    double by_versions = 0;
    double versions = 0;
    for (const FlopsEstimate& flops : by_version_) {
        if (flops.queued.value <= 0 || (flops.is_editable() && flops.is_permanent())) continue;
        const double needed = flops.after_reply() / flops.from_runs;
        const double error = factor_between(today, needed);
        least = std::max(least, needed / error);
        most = std::min(most, needed * error);
        by_samples += static_cast<double>(flops.samples) * std::log(needed);
        dcf_samples_ += flops.samples;
        by_versions += std::log(needed);
        ++versions;
    }
    double fitted = 1;
    if (dcf_samples_ > 0) {
        fitted = std::exp(by_samples / static_cast<double>(dcf_samples_));
    } else if (least > tolerance || most < 1 / tolerance) {
        fitted = std::exp(by_versions / versions);
    }
    fitted = std::clamp(std::min(std::max(fitted, least), most), lowest_dcf, highest_dcf);
    dcf_ = factor_between(today, fitted) <= tolerance ? today : std::round(fitted * 1000) / 1000;
}

const FlopsEstimate& FlopsEstimates::of(const Task& task) const {
    const auto own = by_workunit_.find(task.workunit);
    return own != by_workunit_.end() ? own->second : by_version_[task.version];
}

}  // namespace retime::plan
