// Cards that idle without use_all_gpus, and what setting it would do.
#include <fmt/core.h>

#include "checks.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

std::vector<std::string> prospects_on(const Card& card, const Plan& plan, const Case& facts,
                                      const std::vector<CardFit>& fits) {
    std::vector<std::string> lines;
    for (const AppHeadroom& app : plan.apps) {
        const auto outlook = app.cards.find(card.id);
        if (outlook == app.cards.end()) continue;
        lines.push_back(fmt::format(
            "with use_all_gpus, {} would have a headroom of {:.1f} there, by its {} speed",
            app.version, outlook->second.headroom, to_string(facts.speeds.at(card.id).source)));
    }
    for (const CardFit& fit : fits) {
        if (fit.card != card.id || fit.verdict.fit != Fit::cannot_run) continue;
        lines.push_back(fmt::format("{} cannot run on it: {}", fit.version, fit.verdict.evidence));
    }
    return lines;
}

}  // namespace

// The client chooses its cards once, as it starts, and keeps their number in its state file.
std::set<Vendor> vendors_awaiting_restart(const boinc::DataDirFiles& files) {
    std::vector<Card> chosen;
    for (boinc::Scanner scanner{files.editable.state.text};
         scanner.next() && !scanner.at("/host_info") && !scanner.at("project");) {
        boinc::read_card_summary(scanner, chosen);
    }
    std::map<Vendor, int> surplus;
    for (const Card& card : chosen) --surplus[card.id.vendor];
    std::set<Vendor> vendors;
    for (const Card& card : files.host.cards) {
        const auto count = surplus.find(card.id.vendor);
        if (card.use == CardUse::used && count != surplus.end() && ++count->second > 0) {
            vendors.insert(card.id.vendor);
        }
    }
    return vendors;
}

Findings explain_unused_cards(const Case& facts, const Plan& present,
                              const std::vector<CardFit>& fits) {
    if (std::ranges::count(facts.host().cards, CardUse::lesser, &Card::use) == 0) return {};
    Host with_all = facts.host();
    for (Card& card : with_all.cards) {
        if (card.use == CardUse::lesser) card.use = CardUse::used;
    }
    const Plan plan =
        plan::make_plan(with_all, facts.speeds, facts.edit_history, facts.policy, facts.now);
    const auto raised = static_cast<std::size_t>(std::ranges::count(
        plan.changes, Field::bound, [](const Change& change) { return change.id.field; }));

    Findings findings;
    for (const Card& card : facts.host().cards) {
        if (card.use != CardUse::lesser) continue;
        Finding& finding = findings.emplace_back(boinc::card_unused(card));
        finding.evidence = prospects_on(card, plan, facts, fits);
        finding.evidence.insert(finding.evidence.begin(),
                                "its generation or memory differs from the best card's, and "
                                "use_all_gpus is not set");
        finding.evidence.push_back(fmt::format(
            "with use_all_gpus, {} would be at risk, against {} now, and fix would raise {}",
            count_of(plan.risks.size(), "task"), present.risks.size(), count_of(raised, "limit")));
    }
    return findings;
}

}  // namespace retime::doctor
