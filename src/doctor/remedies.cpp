// What a user can type, and the two ways to keep a version off cards where it fails: a rule, or
// another version.
#include <fmt/core.h>

#include <functional>

#include "checks.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/move.hpp"

namespace retime::doctor {
namespace {

class Remedies {
public:
    Remedies(const DoctorInput& input, const Project& project, const AppVersion& version,
             const std::vector<Card>& cards)
        : input_(input), project_(project), version_(version), cards_(cards) {}

    void propose_rules(std::vector<ExcludeGpu>& rules, std::vector<std::string>& remedies) const {
        if (awaits_restart(input_, cards_.front().id.vendor)) {
            remedies.emplace_back(
                "no exclude_gpu rule is proposed until BOINC uses all its cards, as a rule might "
                "take the app's last card. Restart BOINC, then run `sudo boinc-retime doctor` "
                "again");
            return;
        }
        std::vector<ExcludeGpu> wanted = rules;
        std::string block;
        for (const Card& card : cards_) {
            const ExcludeGpu rule{project_.url, version_.app, card.id};
            block += boinc::rule_text(rule);
            if (std::ranges::count(wanted, rule) == 0) wanted.push_back(rule);
        }
        if (const AppVersion* victim = left_without_cards_by(wanted)) {
            remedies.push_back(fmt::format(
                "no exclude_gpu rule is proposed, as it would leave {} without the cards that it "
                "needs. BOINC would then never start its tasks, or would abort them",
                label_of(*victim)));
            return;
        }
        rules = std::move(wanted);
        remedies.push_back(fmt::format("to keep {} off {}, run `sudo boinc-retime doctor --apply`",
                                       version_.app,
                                       cards_.size() == 1 ? "that card" : "those cards"));
        remedies.push_back(fmt::format("or put {} among the <options> in {}, and run {}", block,
                                       cc_config_path(input_), reread_command(input_)));
        remedies.push_back(warning());
    }

    void propose_another_version(std::vector<std::string>& remedies) const {
        const AppVersion* best = nullptr;
        for (const AppVersion& other : project_.versions) {
            if (!can_stand_in(other)) continue;
            if (best == nullptr || other.resources.flops.value > best->resources.flops.value) {
                best = &other;
            }
        }
        if (best == nullptr) return;
        remedies.push_back(
            fmt::format("{} is installed and runs {}; give it the waiting tasks with `sudo "
                        "boinc-retime move --project {} --app {} --from {} --to {}`",
                        label_of(*best), best->resources.vendor ? "there" : "on the CPU",
                        shell_word(project_.url), shell_word(version_.app),
                        shell_word(plan::class_of(version_)), shell_word(plan::class_of(*best))));
    }

private:
    // A rule cannot name a version, so every one of the app's must keep enough cards to run on.
    const AppVersion* left_without_cards_by(const std::vector<ExcludeGpu>& rules) const {
        for (const AppVersion& version : project_.versions) {
            if (loses_its_cards(version, version.resources, rules)) return &version;
        }
        // A workunit with its own resources may use cards that its version does not.
        for (const Task& task : project_.tasks) {
            const AppVersion& version = project_.versions[task.version];
            const auto& own = project_.workunits[task.workunit].own_resources;
            if (!task.finished && own && loses_its_cards(version, *own, rules)) return &version;
        }
        return nullptr;
    }

    bool loses_its_cards(const AppVersion& version, const Resources& needs,
                         const std::vector<ExcludeGpu>& rules) const {
        if (version.app != version_.app) return false;
        const auto is_kept = [&](const plan::CardAccess& access) {
            const ExcludeGpu rule{project_.url, version.app, access.card->id};
            return std::ranges::count(rules, rule) == 0;
        };
        const auto are_too_few = [&](const std::vector<plan::CardAccess>& cards) {
            const auto kept = std::ranges::count_if(cards, is_kept);
            return kept < std::ssize(cards) &&
                   static_cast<double>(kept) < std::max(needs.gpus, 1.0);
        };
        auto cards =
            plan::card_access(input_.host().cards, project_, version, needs, input_.compat);
        // A card whose driver is missing counts, as the driver may come back.
        const auto eligible = plan::eligible_cards(input_.host().cards, project_, version, needs);
        std::erase_if(cards, [&](const plan::CardAccess& access) {
            return std::ranges::count(eligible, access.card->id) == 0;
        });
        if (are_too_few(cards)) return true;
        std::erase_if(cards, std::mem_fn(&plan::CardAccess::lacks_code));
        return are_too_few(cards);
    }

    std::string warning() const {
        std::vector<std::string> others;
        for (const AppVersion& other : project_.versions) {
            if (other.app == version_.app && &other != &version_ &&
                other.resources.vendor == version_.resources.vendor) {
                others.push_back(label_of(other));
            }
        }
        others.emplace_back("any that the project sends later");
        return fmt::format("a rule covers all versions of {}: also {}", version_.app,
                           listed(others));
    }

    bool can_stand_in(const AppVersion& other) const {
        if (other.app != version_.app || other.plan_class == version_.plan_class ||
            plan::why_unusable(input_.host(), project_, other, input_.compat)) {
            return false;
        }
        if (!other.resources.vendor) return true;
        const std::vector<plan::CardAccess> its_cards = cards_of(input_, project_, other);
        return std::ranges::all_of(cards_, [&](const Card& card) {
            return std::ranges::any_of(its_cards, [&](const plan::CardAccess& access) {
                return access.card->id == card.id && access.compat.answer == Compatibility::runs;
            });
        });
    }

    const DoctorInput& input_;
    const Project& project_;
    const AppVersion& version_;
    const std::vector<Card>& cards_;
};

}  // namespace

std::string boinccmd(const DoctorInput& input, std::string_view arguments) {
    if (!input.unusual_port) return fmt::format("`boinccmd {}`", arguments);
    // boinccmd finds the password in the folder that it runs in.
    return fmt::format("`cd {} && boinccmd --host localhost:{} {}`",
                       shell_word(input.files.folder.native()), *input.unusual_port, arguments);
}

std::string reread_command(const DoctorInput& input) {
    return boinccmd(input, "--read_cc_config");
}

std::string project_command(const DoctorInput& input, const Project& project,
                            std::string_view operation) {
    return boinccmd(input, fmt::format("--project {} {}", shell_word(project.url), operation));
}

std::string task_command(const DoctorInput& input, const Project& project, const Task& task,
                         std::string_view operation) {
    return boinccmd(input, fmt::format("--task {} {} {}", shell_word(project.url),
                                       shell_word(task.name), operation));
}

void add_remedies(const DoctorInput& input, const Project& project, const AppVersion& version,
                  const std::vector<Card>& cards, Finding& finding, Diagnosis& diagnosis) {
    const Remedies ways{input, project, version, cards};
    std::vector<std::string>& remedies = finding.more_remedies;
    ways.propose_rules(diagnosis.rules, remedies);
    ways.propose_another_version(remedies);
    for (const ExcludeGpu& rule : diagnosis.rules) {
        diagnosis.reasons.try_emplace(rule, finding.message);
    }
    finding.remedy = std::move(remedies.front());
    remedies.erase(remedies.begin());
}

}  // namespace retime::doctor
