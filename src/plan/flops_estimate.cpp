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

// A smaller difference is noise in the measurement.
bool is_close(double a, double b) {
    return std::abs(a / b - 1) < 0.01;
}

void settle_on(FlopsEstimate& flops, Flops wanted) {
    if (!flops.is_editable() || is_close(wanted.value, flops.current.value.value)) return;
    flops.planned = is_close(wanted.value, flops.server.value)
                        ? flops.server
                        : Flops{std::clamp(std::round(wanted.value), 1.0, 1e40)};
}

}  // namespace

bool FlopsEstimate::is_observed() const {
    return std::ranges::any_of(cards, [](const auto& entry) { return entry.second.samples > 0; });
}

CardId FlopsEstimate::slowest_card() const {
    return std::ranges::min_element(cards, {}, [](const auto& entry) { return entry.second.worst; })
        ->first;
}

FlopsEstimates::FlopsEstimates(const Host& host, const Project& project, const Slowdowns& slowdowns,
                               const EditHistory& edit_history) {
    const auto guess = [&](std::string target, const AppVersion& version,
                           const Resources& resources) {
        FlopsEstimate flops{{Field::flops, project.url, std::move(target)}, resources.flops};
        flops.planned = resources.flops.value;
        flops.server = Flops{edit_history.original_of(flops.id, flops.planned.value)};
        const auto cards = eligible_cards(host.cards, project, version, resources);
        if (static_cast<double>(cards.size()) >= resources.gpus) {
            for (const CardId card : cards) {
                flops.cards[card] = {slowdowns.worst(card, flops.server),
                                     slowdowns.typical(card, flops.server)};
            }
        }
        flops.from_runs = flops.from_benchmark =
            flops.cards.empty() ? flops.server : mean_speed(flops.cards);
        return flops;
    };

    for (const AppVersion& version : project.versions) {
        by_version_.push_back(guess(key_of(version), version, version.resources));
        by_version_.back().in_app_info = project.has_app_info;
    }
    // A running client may not have read the configuration that would keep it off a card.
    for (const Task& task : project.tasks) {
        const auto card = present_card(project, task);
        if (!card || std::ranges::count(host.cards, *card, &Card::id) == 0) continue;
        FlopsEstimate& flops = by_version_[task.version];
        flops.cards.try_emplace(*card, ExpectedSpeed{slowdowns.worst(*card, flops.server),
                                                     slowdowns.typical(*card, flops.server)});
    }
    learn(host, project);
    fit_dcf(project);
    for (FlopsEstimate& flops : by_version_) settle_on(flops, flops.from_runs * dcf_);

    std::set<const FlopsEstimate*> seen;
    for (const Task& task : project.tasks) {
        if (task.finished) continue;
        // Such workunits share a version but not a program, so its runs say nothing of them.
        if (const Workunit& workunit = project.workunits[task.workunit]; workunit.own_resources) {
            FlopsEstimate own =
                guess(workunit.name, project.versions[task.version], *workunit.own_resources);
            settle_on(own, own.from_runs * dcf_);
            by_workunit_.emplace(task.workunit, std::move(own));
        }
        const FlopsEstimate& flops = of(task);
        if (!flops.cards.empty() && seen.insert(&flops).second) in_use_.push_back(&flops);
    }
}

void FlopsEstimates::learn(const Host& host, const Project& project) {
    std::vector<std::vector<Flops>> figures;
    figures.reserve(by_version_.size());
    for (const FlopsEstimate& flops : by_version_)
        figures.push_back({flops.server, flops.from_benchmark});
    const std::vector<Timings> logged = attribute_jobs(project, figures);

    for (std::size_t i = 0; i < by_version_.size(); ++i) {
        FlopsEstimate& flops = by_version_[i];
        flops.samples = logged[i].count();
        if (flops.cards.empty()) {
            if (flops.samples > 0) flops.from_runs = logged[i].typical();
            continue;
        }
        flops.cards =
            corrected(std::move(flops.cards), logged[i], host.cards, project, flops.id.target);
        flops.from_runs = mean_speed(flops.cards);
        for (const auto& entry : flops.cards) flops.samples += entry.second.samples;
    }
}

// The DCF serves first the versions whose `flops` we leave alone, and `flops` makes up the
// difference for the rest. Failing those, it takes what the job log says of our guesses.
void FlopsEstimates::fit_dcf(const Project& project) {
    if (!project.uses_dcf) return;
    double sum = 0;
    for (const bool editable : {false, true}) {
        for (const FlopsEstimate& flops : by_version_) {
            if (flops.is_editable() != editable || (editable && flops.is_observed())) continue;
            sum += static_cast<double>(flops.samples) *
                   std::log((editable ? flops.from_benchmark : flops.server) / flops.from_runs);
            dcf_samples_ += flops.samples;
        }
        if (dcf_samples_ > 0) break;
    }
    const double fitted = dcf_samples_ > 0 ? std::exp(sum / static_cast<double>(dcf_samples_)) : 1;
    dcf_ = std::round(std::clamp(fitted, lowest_dcf, highest_dcf) * 1000) / 1000;
    if (is_close(project.dcf.value, dcf_)) dcf_ = project.dcf.value;
}

const FlopsEstimate& FlopsEstimates::of(const Task& task) const {
    const auto own = by_workunit_.find(task.workunit);
    return own != by_workunit_.end() ? own->second : by_version_[task.version];
}

}  // namespace retime::plan
