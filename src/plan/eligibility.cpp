#include "retime/plan/eligibility.hpp"

#include <algorithm>

#include "retime/model/text.hpp"

namespace retime::plan {

bool is_excluded(const Project& project, const std::string& app, CardId card) {
    return std::ranges::any_of(project.exclusions, [&](const Exclusion& rule) {
        return rule.vendor.value_or(card.vendor) == card.vendor &&
               rule.card.value_or(card.device_num) == card.device_num &&
               (rule.app.empty() || rule.app == app);
    });
}

std::vector<CardId> eligible_cards(const std::vector<Card>& cards, const Project& project,
                                   const AppVersion& version, const Resources& resources) {
    const auto in_use = [&](const Card& card) {
        return card.id.vendor == resources.vendor && card.use == CardUse::used;
    };
    // If no card has OpenCL the driver is missing for now, and may be back before the task runs.
    const bool needs_opencl =
        contains(version.plan_class, "opencl") && std::ranges::any_of(cards, [&](const Card& card) {
            return in_use(card) && card.has_opencl;
        });

    std::vector<CardId> eligible;
    for (const Card& card : cards) {
        if (in_use(card) && !is_excluded(project, version.app, card.id) &&
            (card.has_opencl || !needs_opencl)) {
            eligible.push_back(card.id);
        }
    }
    return eligible;
}

std::vector<Card> usable_cards(const Host& host, const Project& project,
                               const AppVersion& version) {
    const auto ids = eligible_cards(host.cards, project, version, version.resources);
    std::vector<Card> cards = host.cards;
    std::erase_if(cards, [&](const Card& card) { return std::ranges::count(ids, card.id) == 0; });
    return cards;
}

}  // namespace retime::plan
