#include "rate.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "retime/plan/eligibility.hpp"

namespace retime::plan {
namespace {

// A difference this small is noise in the measurement.
constexpr double negligible_difference = 0.01;

Flops mean_speed(const Rate& rate, const Paces& paces) {
    double sum = 0;
    for (const CardId card : rate.cards) sum += paces.typical(card, rate.server).value;
    const Flops mean{std::max(1.0, std::round(sum / static_cast<double>(rate.cards.size())))};
    for (const Flops standing : {rate.current.value, rate.server}) {
        if (std::abs(mean / standing - 1) < negligible_difference) return standing;
    }
    return mean;
}

}  // namespace

Rates::Rates(const Host& host, const Project& project, const Paces& paces, const Ledger& ledger) {
    const auto make_rate = [&](std::string target, const AppVersion& version,
                               const Resources& resources) {
        const Flops current = resources.flops.value;
        Rate rate{
            {Field::flops, project.url, std::move(target)}, resources.flops, current, current};
        rate.server = Flops{ledger.original_of(rate.id, current.value)};
        rate.cards = eligible_cards(host.cards, project, version, resources);
        if (static_cast<double>(rate.cards.size()) < resources.gpus) rate.cards.clear();
        // An absent element stays absent: the client then works the figure out afresh at each
        // start.
        if (!rate.cards.empty() && rate.current.present()) rate.planned = mean_speed(rate, paces);
        return rate;
    };

    for (const AppVersion& version : project.versions) {
        by_version_.push_back(make_rate(key_of(version), version, version.resources));
        by_version_.back().in_app_info = project.anonymous;
    }
    std::set<const Rate*> seen;
    for (const Task& task : project.tasks) {
        if (task.finished) continue;
        if (const Workunit& workunit = project.workunits[task.workunit]; workunit.own_resources) {
            by_workunit_.emplace(
                task.workunit,
                make_rate(workunit.name, project.versions[task.version], *workunit.own_resources));
        }
        const Rate& rate = of(task);
        if (!rate.cards.empty() && seen.insert(&rate).second) in_use_.push_back(&rate);
    }
}

const Rate& Rates::of(const Task& task) const {
    const auto own = by_workunit_.find(task.workunit);
    return own != by_workunit_.end() ? own->second : by_version_[task.version];
}

}  // namespace retime::plan
