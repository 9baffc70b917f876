#include "retime/plan/stranded.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "retime/model/text.hpp"
#include "retime/plan/eligibility.hpp"

namespace retime::plan {
namespace {

// These clients refuse any task that wants more than one card, with "insufficient NVIDIA".
bool runs_only_single_cards(const std::array<int, 3>& client) {
    return client >= std::array{6, 13, 7} && client < std::array{7, 6, 3};
}

struct Obstacle {
    std::string_view state;
    std::string_view remedy;
};

Obstacle obstacle_to(const Card& card, const Project& project, const AppVersion& version) {
    if (card.use == CardUse::lesser) {
        return {"is not used, as BOINC thinks it a lesser card",
                "set use_all_gpus in cc_config.xml"};
    }
    if (card.use == CardUse::ignored) {
        return {"is ignored in cc_config.xml", "take ignore_*_dev or no_gpus out of cc_config.xml"};
    }
    if (is_excluded(project, version.app, card.id)) {
        return {"is kept from this app by exclude_gpu",
                "take an exclude_gpu rule out of cc_config.xml, or narrow it"};
    }
    if (contains(version.plan_class, "opencl")) {
        return {"has no OpenCL", "install the card's OpenCL driver"};
    }
    return {"has no CUDA", "install the driver's libcuda.so"};
}

// Limits allow for a driver that may come back. Until it does, the client starts none of these
// tasks.
bool lacks_driver(const Card& card, const AppVersion& version) {
    if (contains(version.plan_class, "opencl")) return !card.has_opencl;
    const bool is_known_by_opencl_alone = card.has_opencl && card.capability == 0;
    return contains(version.plan_class, "cuda") && is_known_by_opencl_alone;
}

}  // namespace

std::optional<Finding> why_stranded(const Host& host, const Project& project,
                                    const AppVersion& version, const Resources& needs) {
    if (!needs.vendor) return std::nullopt;
    std::vector<CardId> usable = eligible_cards(host.cards, project, version, needs);
    for (const Card& card : host.cards) {
        if (lacks_driver(card, version)) std::erase(usable, card.id);
    }
    const auto app = fmt::format("{}: {}", project.name, label_of(version));
    if (!usable.empty() && static_cast<double>(usable.size()) >= needs.gpus) {
        if (needs.gpus <= 1 || !runs_only_single_cards(host.client_version)) return std::nullopt;
        return Finding{
            FindingCode::needs_more_cards,
            Severity::warning,
            fmt::format("{} needs {:g} cards, and this client cannot give a task more than one",
                        app, needs.gpus),
            "upgrade the client to 7.6.3 or later; leave the count alone, as such apps take every "
            "card anyway",
            {fmt::format("the client is {}, and those from 6.13.7 to 7.4 never start such tasks",
                         fmt::join(host.client_version, "."))}};
    }

    Finding finding{usable.empty() ? FindingCode::app_has_no_card : FindingCode::needs_more_cards,
                    Severity::warning,
                    usable.empty()
                        ? fmt::format("{} has no {} card to run on", app, to_string(*needs.vendor))
                        : fmt::format("{} needs {:g} cards and can use only {}", app, needs.gpus,
                                      usable.size())};
    std::set<std::string_view> remedies;
    for (const Card& card : host.cards) {
        if (card.id.vendor != needs.vendor) continue;
        if (std::ranges::count(usable, card.id) > 0) {
            finding.evidence.push_back(label_of(card) + " can be used");
            continue;
        }
        const Obstacle obstacle = obstacle_to(card, project, version);
        finding.evidence.push_back(fmt::format("{} {}", label_of(card), obstacle.state));
        remedies.insert(obstacle.remedy);
    }
    if (finding.evidence.empty()) {
        finding.evidence = {fmt::format("the client found no {} card", to_string(*needs.vendor))};
    }
    finding.remedy =
        remedies.empty()
            ? "check the driver, or give the tasks another version with boinc-retime move"
            : fmt::format("{}; then restart the client", fmt::join(remedies, ", or "));
    return finding;
}

void report_stranded_tasks(const Host& host, const Project& project, Findings& findings) {
    std::set<std::tuple<std::size_t, std::optional<Vendor>, double>> judged;
    for (const Task& task : project.tasks) {
        const Resources& needs = project.resources_of(task);
        if (task.finished || present_card(project, task) ||
            !judged.insert({task.version, needs.vendor, needs.gpus}).second) {
            continue;
        }
        if (auto finding = why_stranded(host, project, project.versions[task.version], needs)) {
            finding->evidence.push_back(fmt::format("{} waits for it", task.name));
            findings.push_back(std::move(*finding));
        }
    }
}

}  // namespace retime::plan
