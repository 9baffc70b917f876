#include "retime/doctor/several_clients.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/plan/split.hpp"

namespace retime::doctor {
namespace {

// Each maker's cards have their own apps and figures already.
bool has_unlike_cards(const Host& host) {
    std::vector<Card> cards = host.cards;
    std::erase_if(cards, [](const Card& card) { return card.use == CardUse::ignored; });
    return std::ranges::any_of(cards, [&](const Card& card) {
        const std::set<CardId> alike = plan::cards_of_kind({card.id.vendor, card.name}, cards);
        return !card.same_as && std::ranges::any_of(cards, [&](const Card& other) {
            return other.id.vendor == card.id.vendor && !alike.contains(other.id);
        });
    });
}

std::optional<std::string_view> what_split_gives(FindingCode code) {
    switch (code) {
        case FindingCode::card_failing:
        case FindingCode::no_kernel_image: return "send each card a version that it can run";
        case FindingCode::card_unused: return "send each card work that suits it";
        case FindingCode::limit_too_short:
        case FindingCode::time_limit_exceeded:
        case FindingCode::estimate_off:
        case FindingCode::dcf_cannot_fit_all: return "learn the speed of each card";
        default: return std::nullopt;
    }
}

}  // namespace

void offer_split(const Host& host, std::initializer_list<Findings*> lists) {
    if (!has_unlike_cards(host)) return;
    std::set<std::string_view> said;
    for (Findings* findings : lists) {
        for (Finding& finding : *findings) {
            const auto gain = what_split_gives(finding.code);
            if (!gain || !said.insert(*gain).second) continue;
            finding.more_remedies.push_back(
                fmt::format("for a lasting cure, `sudo boinc-retime split` gives each kind of card "
                            "its own client, so that projects can {}",
                            *gain));
        }
    }
}

Findings check_host_records(const std::map<os::Path, boinc::HostIdentity>& clients) {
    Findings findings;
    for (auto one = clients.begin(); one != clients.end(); ++one) {
        for (auto other = std::next(one); other != clients.end(); ++other) {
            std::vector<std::string> evidence;
            for (const auto& [url, id] : one->second.host_ids) {
                const auto same = other->second.host_ids.find(url);
                if (same == other->second.host_ids.end() || same->second != id) continue;
                evidence.push_back(fmt::format("both are computer {} at {}", id, url));
            }
            if (!one->second.cpid.empty() && one->second.cpid == other->second.cpid) {
                evidence.emplace_back("their state files have the same host_cpid");
            }
            if (evidence.empty()) continue;
            findings.push_back(
                {FindingCode::host_record_shared, Severity::error,
                 fmt::format("projects take the clients in {} and {} for one computer, and may "
                             "write off either one's tasks without telling you",
                             one->first.native(), other->first.native()),
                 "set \"no new tasks\" in the newer client, let it finish, and stop it for good. "
                 "`sudo boinc-retime split` makes a second client that has a record of its own",
                 std::move(evidence)});
        }
    }
    return findings;
}

}  // namespace retime::doctor
