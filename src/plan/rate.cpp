#include "rate.hpp"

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

void settle_on(Rate& rate, Flops wanted) {
    if (!rate.is_editable() || is_close(wanted.value, rate.current.value.value)) return;
    rate.planned = is_close(wanted.value, rate.server.value)
                       ? rate.server
                       : Flops{std::clamp(std::round(wanted.value), 1.0, 1e40)};
}

}  // namespace

bool Rate::is_observed() const {
    return std::ranges::any_of(cards, [](const auto& entry) { return entry.second.samples > 0; });
}

CardId Rate::slowest_card() const {
    return std::ranges::min_element(cards, {}, [](const auto& entry) { return entry.second.worst; })
        ->first;
}

Rates::Rates(const Host& host, const Project& project, const Paces& paces,
             const EditHistory& edit_history) {
    const auto guess = [&](std::string target, const AppVersion& version,
                           const Resources& resources) {
        Rate rate{{Field::flops, project.url, std::move(target)}, resources.flops};
        rate.planned = resources.flops.value;
        rate.server = Flops{edit_history.original_of(rate.id, rate.planned.value)};
        const auto cards = eligible_cards(host.cards, project, version, resources);
        if (static_cast<double>(cards.size()) >= resources.gpus) {
            for (const CardId card : cards) {
                rate.cards[card] = {paces.worst(card, rate.server),
                                    paces.typical(card, rate.server)};
            }
        }
        rate.believed = rate.guessed = rate.cards.empty() ? rate.server : mean_speed(rate.cards);
        return rate;
    };

    for (const AppVersion& version : project.versions) {
        by_version_.push_back(guess(key_of(version), version, version.resources));
        by_version_.back().in_app_info = project.has_app_info;
    }
    // A running client may not have read the configuration that would keep it off a card.
    for (const Task& task : project.tasks) {
        const auto card = present_card(project, task);
        if (!card || std::ranges::count(host.cards, *card, &Card::id) == 0) continue;
        Rate& rate = by_version_[task.version];
        rate.cards.try_emplace(
            *card, Expectation{paces.worst(*card, rate.server), paces.typical(*card, rate.server)});
    }
    learn(host, project);
    fit_dcf(project);
    for (Rate& rate : by_version_) settle_on(rate, rate.believed * dcf_);

    std::set<const Rate*> seen;
    for (const Task& task : project.tasks) {
        if (task.finished) continue;
        // Such workunits share a version but not a program, so its runs say nothing of them.
        if (const Workunit& workunit = project.workunits[task.workunit]; workunit.own_resources) {
            Rate own =
                guess(workunit.name, project.versions[task.version], *workunit.own_resources);
            settle_on(own, own.believed * dcf_);
            by_workunit_.emplace(task.workunit, std::move(own));
        }
        const Rate& rate = of(task);
        if (!rate.cards.empty() && seen.insert(&rate).second) in_use_.push_back(&rate);
    }
}

void Rates::learn(const Host& host, const Project& project) {
    std::vector<std::vector<Flops>> figures;
    figures.reserve(by_version_.size());
    for (const Rate& rate : by_version_) figures.push_back({rate.server, rate.guessed});
    const std::vector<Timings> logged = attribute_jobs(project, figures);

    for (std::size_t i = 0; i < by_version_.size(); ++i) {
        Rate& rate = by_version_[i];
        rate.evidence = logged[i].count();
        if (rate.cards.empty()) {
            if (rate.evidence > 0) rate.believed = logged[i].typical();
            continue;
        }
        rate.cards =
            corrected(std::move(rate.cards), logged[i], host.cards, project, rate.id.target);
        rate.believed = mean_speed(rate.cards);
        for (const auto& entry : rate.cards) rate.evidence += entry.second.samples;
    }
}

// The DCF serves first the versions whose `flops` we leave alone, and `flops` makes up the
// difference for the rest. Failing those, it takes what the job log says of our guesses.
void Rates::fit_dcf(const Project& project) {
    if (!project.uses_dcf) return;
    double sum = 0;
    for (const bool editable : {false, true}) {
        for (const Rate& rate : by_version_) {
            if (rate.is_editable() != editable || (editable && rate.is_observed())) continue;
            sum += static_cast<double>(rate.evidence) *
                   std::log((editable ? rate.guessed : rate.server) / rate.believed);
            dcf_evidence_ += rate.evidence;
        }
        if (dcf_evidence_ > 0) break;
    }
    const double fitted =
        dcf_evidence_ > 0 ? std::exp(sum / static_cast<double>(dcf_evidence_)) : 1;
    dcf_ = std::round(std::clamp(fitted, lowest_dcf, highest_dcf) * 1000) / 1000;
    if (is_close(project.dcf.value, dcf_)) dcf_ = project.dcf.value;
}

const Rate& Rates::of(const Task& task) const {
    const auto own = by_workunit_.find(task.workunit);
    return own != by_workunit_.end() ? own->second : by_version_[task.version];
}

}  // namespace retime::plan
