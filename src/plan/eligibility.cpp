#include "retime/plan/eligibility.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "retime/model/text.hpp"

namespace retime::plan {
namespace {

Obstacle obstacle_to(const Card& card, const Project& project, const AppVersion& version) {
    if (card.use == CardUse::lesser) return Obstacle::lesser;
    if (card.use == CardUse::ignored) return Obstacle::ignored;
    if (is_excluded(project, version.app, card.id)) return Obstacle::excluded;
    if (contains(version.plan_class, "opencl")) {
        return card.has_opencl ? Obstacle::none : Obstacle::no_opencl;
    }
    const bool is_known_by_opencl_alone = card.has_opencl && card.capability == 0;
    return contains(version.plan_class, "cuda") && is_known_by_opencl_alone ? Obstacle::no_cuda
                                                                            : Obstacle::none;
}

struct ObstacleText {
    std::string_view state;
    std::string_view remedy;
};

ObstacleText text_of(Obstacle obstacle) {
    switch (obstacle) {
        case Obstacle::none: return {"can be used", ""};
        case Obstacle::lesser:
            return {"is not used, as BOINC thinks it a lesser card",
                    "add <use_all_gpus>1</use_all_gpus> to the <options> of cc_config.xml"};
        case Obstacle::ignored:
            return {"is ignored in cc_config.xml",
                    "take the card's <ignore_..._dev> line, or <no_gpus>, out of cc_config.xml"};
        case Obstacle::excluded:
            return {"is kept from this app by exclude_gpu",
                    "take the card's <exclude_gpu> rule out of cc_config.xml"};
        case Obstacle::no_opencl: return {"has no OpenCL", "install the card's OpenCL driver"};
        case Obstacle::no_cuda:
            return {"has no CUDA", "install the CUDA part of NVIDIA's driver (libcuda.so)"};
    }
    return {};
}

const VersionCompat* row_of(const CompatTable& table, const Project& project,
                            const AppVersion& version) {
    const auto row = std::ranges::find_if(table, [&](const VersionCompat& other) {
        return other.project == project.url && other.key == key_of(version);
    });
    return row == table.end() ? nullptr : &*row;
}

// These clients refuse any task that wants more than one card, with "insufficient NVIDIA".
bool runs_only_single_cards(const ClientVersion& client) {
    return client >= std::array{6, 13, 7} && client < std::array{7, 6, 3};
}

// One such card is enough, as it would fail task after task while the others run one each.
std::optional<std::string> why_a_card_fails(const AppVersion& version,
                                            std::vector<CardAccess> cards) {
    std::erase_if(cards, [](const CardAccess& access) { return !access.is_given(); });
    std::vector<std::string> failing;
    std::string reason;
    for (const CardAccess& access : cards) {
        if (!access.lacks_code()) continue;
        failing.push_back(label_of(*access.card));
        reason = access.compat.evidence;
    }
    if (failing.empty()) return std::nullopt;
    return fmt::format("{} cannot run on {}: {}", label_of(version),
                       failing.size() == cards.size()
                           ? "any of its cards"
                           : listed(failing) + ", where its tasks would fail",
                       reason);
}

}  // namespace

bool is_excluded(const Project& project, const std::string& app, CardId card) {
    return std::ranges::any_of(project.exclusions, [&](const Exclusion& rule) {
        return rule.vendor.value_or(card.vendor) == card.vendor &&
               rule.card.value_or(card.device_num) == card.device_num &&
               (rule.app.empty() || rule.app == app);
    });
}

std::vector<CardAccess> card_access(const std::vector<Card>& cards, const Project& project,
                                    const AppVersion& version, const Resources& needs,
                                    const CompatTable& table) {
    const VersionCompat* const row = row_of(table, project, version);
    std::vector<CardAccess> all;
    for (const Card& card : cards) {
        if (card.id.vendor != needs.vendor) continue;
        const bool is_known = row != nullptr && row->cards.contains(card.id);
        all.push_back({&card, obstacle_to(card, project, version),
                       is_known ? row->cards.at(card.id) : CompatResult{}});
    }
    return all;
}

std::vector<CardId> eligible_cards(const std::vector<Card>& cards, const Project& project,
                                   const AppVersion& version, const Resources& resources) {
    const std::vector<CardAccess> all = card_access(cards, project, version, resources);
    const bool opencl_is_installed = std::ranges::any_of(all, [](const CardAccess& access) {
        return access.card->use == CardUse::used && access.card->has_opencl;
    });
    std::vector<CardId> eligible;
    for (const CardAccess& access : all) {
        if (access.is_given() || access.obstacle == Obstacle::no_cuda ||
            (access.obstacle == Obstacle::no_opencl && !opencl_is_installed)) {
            eligible.push_back(access.card->id);
        }
    }
    return eligible;
}

std::optional<Finding> why_no_usable_gpu(const Host& host, const Project& project,
                                         const AppVersion& version, const Resources& needs) {
    if (!needs.vendor) return std::nullopt;
    const std::vector<CardAccess> cards = card_access(host.cards, project, version, needs);
    const auto usable = std::ranges::count_if(cards, &CardAccess::is_given);
    const auto app = fmt::format("{}: {}", project.name, label_of(version));
    if (usable > 0 && static_cast<double>(usable) >= needs.gpus) {
        if (needs.gpus <= 1 || !runs_only_single_cards(host.client_version)) return std::nullopt;
        return Finding{
            .code = FindingCode::needs_more_cards,
            .message = fmt::format("{} needs {:g} cards for each task, and this version of BOINC "
                                   "never starts such a task",
                                   app, needs.gpus),
            .remedy =
                "upgrade BOINC to 7.6.3 or later. Do not lower the app's <count> of cards: such an "
                "app takes every card anyway",
            .evidence = {fmt::format("this is BOINC {}, and versions 6.13.7 to 7.4 have that fault",
                                     fmt::join(host.client_version, "."))},
            .subject = subject_of(project, version)};
    }

    Finding finding{usable == 0 ? FindingCode::app_has_no_card : FindingCode::needs_more_cards,
                    Severity::warning,
                    usable == 0
                        ? fmt::format("{} has no {} card to run on, so its tasks cannot start", app,
                                      to_string(*needs.vendor))
                        : fmt::format("{} needs {:g} cards for each task and can use only {}, so "
                                      "its tasks cannot start",
                                      app, needs.gpus, usable)};
    finding.subject = subject_of(project, version);
    std::set<std::string_view> remedies;
    for (const CardAccess& access : cards) {
        const ObstacleText text = text_of(access.obstacle);
        finding.evidence.push_back(fmt::format("{} {}", label_of(*access.card), text.state));
        if (!access.is_given()) remedies.insert(text.remedy);
    }
    if (cards.empty()) {
        finding.evidence = {fmt::format("BOINC found no {} card", to_string(*needs.vendor))};
    }
    finding.remedy = remedies.empty()
                         ? "check the card's driver, then restart BOINC; or give the tasks another "
                           "version of the app with boinc-retime move"
                         : fmt::format("{}; then restart BOINC", fmt::join(remedies, ", or "));
    return finding;
}

std::optional<std::string> why_unusable(const Host& host, const Project& project,
                                        const AppVersion& version, const CompatTable& table) {
    if (const VersionCompat* row = row_of(table, project, version); row && !row->missing.empty()) {
        return fmt::format("{} lacks files: {}", label_of(version),
                           listed(first_few(row->missing)));
    }
    for (const std::string& technology : host.forbidden) {
        if (!uses_technology(version, technology)) continue;
        return fmt::format("dont_use_{} in cc_config.xml forbids {}", technology,
                           label_of(version));
    }
    if (!version.resources.vendor && version.resources.gpus > 0) {
        return fmt::format("{} needs a coprocessor of an unknown kind", label_of(version));
    }
    if (const auto finding = why_no_usable_gpu(host, project, version, version.resources)) {
        return finding->message;
    }
    return why_a_card_fails(version,
                            card_access(host.cards, project, version, version.resources, table));
}

}  // namespace retime::plan
