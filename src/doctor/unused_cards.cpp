// Cards that the client has found and does not use, or uses twice.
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
            "{} would be allowed {:.1f} times the time that it needs there, by the card's {} speed",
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
        return "turning the card on should not make any task run out of time";
    }
    return fmt::format(
        "with use_all_gpus, {} could run out of time until `sudo boinc-retime fix` has run",
        count_of(with_all.risks.size() - today.risks.size(), "more task"));
}

// The idle numbers that use_all_gpus would turn on, though each only repeats another.
std::vector<Card> idle_repeats(const std::vector<Card>& cards) {
    std::vector<Card> with_all = cards;
    std::vector<Card> repeats;
    for (Card& card : with_all) {
        if (card.use != CardUse::lesser) continue;
        if (repeats_a_used_card(card, with_all)) {
            repeats.push_back(card);
        } else {
            card.use = CardUse::used;
        }
    }
    return repeats;
}

// The client goes by generation and memory, so it can prefer an APU that shares the host's memory.
void warn_if_far_faster(const DoctorInput& input, const Card& idle, Finding& finding) {
    constexpr double far_faster = 2;
    std::vector<Card> in_use = input.host().cards;
    std::erase_if(in_use, [&](const Card& card) {
        return card.id.vendor != idle.id.vendor || card.use != CardUse::used;
    });
    double times = 0;
    std::string options;
    for (const Card& card : in_use) {
        const double ratio = input.speeds.at(idle.id).fp32 / input.speeds.at(card.id).fp32;
        times = options.empty() ? ratio : std::min(times, ratio);
        options += ignore_option(card.id);
    }
    if (times < far_faster) return;
    finding.severity = Severity::warning;
    finding.message =
        fmt::format("{} idles, though it is {:.0f} times as fast as {}, which BOINC prefers",
                    label_of(idle), times, labels_of(in_use));
    finding.more_remedies = {"or, to use every card, " + finding.remedy};
    finding.remedy = fmt::format("put {} among the <options> in {}, and restart BOINC", options,
                                 cc_config_path(input));
}

}  // namespace

std::string ignore_option(CardId card) {
    constexpr std::array names{"nvidia", "ati", "intel"};
    return fmt::format("<ignore_{0}_dev>{1}</ignore_{0}_dev>",
                       names.at(static_cast<std::size_t>(card.vendor)), card.device_num);
}

void check_repeated_cards(const DoctorInput& input, Findings& findings) {
    std::map<CardId, CardId> first_in_use;
    for (const Card& card : input.host().cards) {
        if (card.use != CardUse::used) continue;
        const auto [first, is_new] = first_in_use.emplace(card.same_as.value_or(card.id), card.id);
        if (is_new) continue;
        findings.push_back(
            {.code = FindingCode::card_listed_twice,
             .severity = Severity::info,
             .message = fmt::format("{} seems to be the same card as {}, shown by a second OpenCL "
                                    "driver, so BOINC gives that card twice the tasks",
                                    label_of(card), to_string(first->second)),
             .remedy = fmt::format("if so, put {} among the <options> in {}, and restart BOINC",
                                   ignore_option(card.id), cc_config_path(input)),
             .subject = to_string(card.id)});
    }
}

bool awaits_restart(const DoctorInput& input, Vendor vendor) {
    // The state file counts the cards that the client would have chosen without the <coproc>.
    if (input.files.config.declared.contains(vendor)) return false;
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
    const std::vector<Card> repeats = idle_repeats(host.cards);
    const auto is_repeat = [&](CardId id) {
        return std::ranges::count(repeats, id, &Card::id) > 0;
    };
    for (Card& card : host.cards) {
        if (card.use == CardUse::lesser && !is_repeat(card.id)) card.use = CardUse::used;
    }
    std::erase_if(plan.findings, [&](const Finding& finding) {
        const auto card = parse_card_id(finding.subject);
        return finding.code == FindingCode::card_unused && card && is_repeat(*card);
    });
    const Plan with_all =
        plan::make_plan(host, input.speeds, input.edit_history, input.policy, input.now);
    for (Finding& finding : plan.findings) {
        const auto card = parse_card_id(finding.subject);
        if (finding.code != FindingCode::card_unused || !card) continue;
        finding.evidence = {
            "the card's generation or memory differs from the best card's, and use_all_gpus is not "
            "set"};
        finding.remedy = fmt::format(
            "put <use_all_gpus>1</use_all_gpus> among the <options> in {}, restart BOINC, and run "
            "`sudo boinc-retime fix`",
            cc_config_path(input));
        warn_if_far_faster(input, *std::ranges::find(host.cards, *card, &Card::id), finding);
        add_forecast(input, *card, with_all, finding.evidence);
        finding.evidence.push_back(forecast_of_risks(with_all, plan));
        for (const Card& repeat : repeats) {
            finding.evidence.push_back(
                fmt::format("{} is a second number for one of these cards, so add {} as well",
                            to_string(repeat.id), ignore_option(repeat.id)));
        }
    }
}

}  // namespace retime::doctor
