// Cards that the client has found and does not use.
#include <fmt/core.h>

#include "checks.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

// `plan` is for the host with use_all_gpus.
void add_forecast(const DoctorInput& input, CardId card, const Plan& plan,
                  std::vector<std::string>& evidence) {
    for (const AppHeadroom& app : plan.apps) {
        const auto there = app.cards.find(card);
        if (there == app.cards.end()) continue;
        evidence.push_back(fmt::format(
            "with use_all_gpus, {} would have a headroom of {:.1f} there, by its {} speed",
            app.version, there->second.headroom, to_string(input.speeds.at(card).source)));
    }
    for (const VersionCompat& version : input.compat) {
        const auto there = version.cards.find(card);
        if (there != version.cards.end() && there->second.answer == Compatibility::cannot_run) {
            evidence.push_back(
                fmt::format("{} cannot run on it: {}", version.label, there->second.evidence));
        }
    }
}

std::string forecast_of_risks(const Plan& with_all, const Plan& today) {
    if (with_all.risks.size() <= today.risks.size()) {
        return "turning it on should not make any task run out of time";
    }
    return fmt::format("with use_all_gpus, {} could run out of time until boinc-retime fix has run",
                       count_of(with_all.risks.size() - today.risks.size(), "more task"));
}

}  // namespace

bool awaits_restart(const DoctorInput& input, Vendor vendor) {
    const auto in_use = input.files.detection.cards_in_use.find(vendor);
    const auto allowed = std::ranges::count_if(input.host().cards, [&](const Card& card) {
        return card.id.vendor == vendor && card.use == CardUse::used;
    });
    return input.client_is_running && in_use != input.files.detection.cards_in_use.end() &&
           in_use->second < allowed;
}

void explain_unused_cards(const DoctorInput& input, Plan& plan) {
    if (std::ranges::count(input.host().cards, CardUse::lesser, &Card::use) == 0) return;
    Host host = input.host();
    for (Card& card : host.cards) {
        if (card.use == CardUse::lesser) card.use = CardUse::used;
    }
    const Plan with_all =
        plan::make_plan(host, input.speeds, input.edit_history, input.policy, input.now);
    for (Finding& finding : plan.findings) {
        const auto card = parse_card_id(finding.subject);
        if (finding.code != FindingCode::card_unused || !card) continue;
        finding.evidence = {
            "its generation or memory differs from the best card's, and use_all_gpus is not set"};
        add_forecast(input, *card, with_all, finding.evidence);
        finding.evidence.push_back(forecast_of_risks(with_all, plan));
    }
}

}  // namespace retime::doctor
