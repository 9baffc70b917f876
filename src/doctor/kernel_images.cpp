// Versions whose programs hold no code for a card that they can be given.
#include <fmt/core.h>

#include "checks.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

std::string word_for_the_admin(const AppVersion& version, const std::vector<Card>& cards) {
    std::map<int, std::string> names;
    for (const Card& card : cards) names.emplace(card.capability, card.name);
    std::vector<std::string> capabilities;
    std::vector<std::string> targets;
    for (const auto& [capability, name] : names) {
        capabilities.push_back(fmt::format("{} ({})", capability_text(capability), name));
        targets.push_back(fmt::format("sm_{}", capability));
    }
    return fmt::format(
        "tell the project's admin: \"{} has no code that loads on compute capability {}; please "
        "build it for {} too, or do not send it to such cards.\"",
        label_of(version), listed(capabilities), listed(targets));
}

}  // namespace

void check_kernel_images(const DoctorInput& input, const Project& project, Diagnosis& diagnosis) {
    for (const AppVersion& version : project.versions) {
        Finding finding{.code = FindingCode::no_kernel_image,
                        .subject = subject_of(project, version)};
        std::vector<Card> unfit;
        for (const plan::CardAccess& access : cards_of(input, project, version)) {
            if (!access.is_given() || !access.lacks_code()) continue;
            const Card& card = *access.card;
            unfit.push_back(card);
            finding.evidence.push_back(fmt::format("{} has capability {}; {}", to_string(card.id),
                                                   capability_text(card.capability),
                                                   access.compat.evidence));
        }
        if (unfit.empty()) continue;

        const auto waiting =
            static_cast<std::size_t>(std::ranges::count_if(project.tasks, [&](const Task& task) {
                return !task.finished && &project.versions[task.version] == &version;
            }));
        finding.severity = waiting > 0 ? Severity::error : Severity::warning;
        for (const Card& card : unfit) {
            if (waiting > 0) diagnosis.failing.insert({project.url, version.app, card.id});
        }
        finding.message =
            fmt::format("{}: {} cannot run on {}, so every task that starts there will fail",
                        project.name, label_of(version), labels_of(unfit));
        finding.evidence.push_back(
            waiting > 0 ? "the version has " + count_of(waiting, "task")
                        : "the version has no tasks now, but the server may send more");
        add_remedies(input, project, version, unfit, finding, diagnosis);
        finding.more_remedies.push_back(word_for_the_admin(version, unfit));
        diagnosis.findings.push_back(std::move(finding));
    }
}

}  // namespace retime::doctor
