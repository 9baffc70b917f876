// The two ways to keep a version off cards where it fails: a rule, or another version.
#include <fmt/core.h>

#include "checks.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/card_fit.hpp"
#include "retime/plan/eligibility.hpp"
#include "retime/plan/move.hpp"

namespace retime::doctor {
namespace {

class Advisor {
public:
    Advisor(const Case& facts, const Project& project, const AppVersion& version,
            const std::vector<Card>& cards)
        : facts_(facts), project_(project), version_(version), cards_(cards) {}

    void propose_rules(std::vector<ExcludeGpu>& rules, std::vector<std::string>& remedies) const {
        if (facts_.awaiting_restart.contains(cards_.front().id.vendor)) {
            remedies.emplace_back(
                "no exclude_gpu rule is proposed until the client uses all its cards, as one might "
                "take the app's last; restart the client, then run this again");
            return;
        }
        std::vector<ExcludeGpu> wanted = rules;
        std::string block;
        for (const Card& card : cards_) {
            const ExcludeGpu rule{project_.url, version_.app, card.id};
            block += boinc::rule_text(rule);
            if (std::ranges::count(wanted, rule) == 0) wanted.push_back(rule);
        }
        if (const AppVersion* victim = stranded_by(wanted)) {
            remedies.push_back(fmt::format(
                "no exclude_gpu rule is proposed, as it would leave {} without the cards that it "
                "needs; the client would strand or abort its tasks",
                label_of(*victim)));
            return;
        }
        rules = std::move(wanted);
        remedies.push_back(
            "run boinc-retime doctor --apply, or put this among the <options> in cc_config.xml and "
            "run boinccmd --read_cc_config: " +
            block);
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
        remedies.push_back(fmt::format(
            "{} is installed and runs {}; give it the waiting tasks with boinc-retime move "
            "--project {} --app {} --from {} --to {}",
            label_of(*best), best->resources.vendor ? "there" : "on the CPU",
            shell_word(project_.url), shell_word(version_.app),
            shell_word(plan::class_of(version_)), shell_word(plan::class_of(*best))));
    }

private:
    Fit fit(const Card& card, const AppVersion& version) const {
        return plan::fit_on(card, project_, version, facts_.installations).fit;
    }

    // A rule cannot name a version, so every one of the app's must keep enough cards to run on.
    const AppVersion* stranded_by(const std::vector<ExcludeGpu>& rules) const {
        const auto is_kept = [&](const Card& card) {
            return std::ranges::count(rules, ExcludeGpu{project_.url, version_.app, card.id}) == 0;
        };
        for (const AppVersion& version : project_.versions) {
            if (version.app != version_.app) continue;
            const std::vector<Card> cards = plan::usable_cards(facts_.host(), project_, version);
            const auto runs_out = [&](const auto& counts) {
                const auto before = std::ranges::count_if(cards, counts);
                const auto after = std::ranges::count_if(
                    cards, [&](const Card& card) { return counts(card) && is_kept(card); });
                return after < before && static_cast<double>(after) < most_cards_needed(version);
            };
            if (runs_out([](const Card&) { return true; }) ||
                runs_out([&](const Card& card) { return fit(card, version) != Fit::cannot_run; })) {
                return &version;
            }
        }
        // A workunit with its own resources may use cards that its version does not.
        for (const Task& task : project_.tasks) {
            const AppVersion& version = project_.versions[task.version];
            const auto& own = project_.workunits[task.workunit].own_resources;
            if (task.finished || !own || version.app != version_.app) continue;
            AppVersion as_used = version;
            as_used.resources = *own;
            const std::vector<Card> cards = plan::usable_cards(facts_.host(), project_, as_used);
            const auto kept = std::ranges::count_if(cards, is_kept);
            if (kept < std::ssize(cards) &&
                static_cast<double>(kept) < most_cards_needed(as_used)) {
                return &version;
            }
        }
        return nullptr;
    }

    static double most_cards_needed(const AppVersion& version) {
        return std::max(version.resources.gpus, 1.0);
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
        return fmt::format("note that a rule covers all versions of {}: also {}", version_.app,
                           listed(others));
    }

    bool can_stand_in(const AppVersion& other) const {
        if (other.app != version_.app || other.plan_class == version_.plan_class ||
            plan::why_unusable(facts_.host(), project_, other, facts_.installations,
                               facts_.files.config.forbidden)) {
            return false;
        }
        if (!other.resources.vendor) return true;
        const auto runs_on = [&](const Card& card) {
            return card.id.vendor == other.resources.vendor && fit(card, other) == Fit::runs;
        };
        return std::ranges::all_of(cards_, runs_on);
    }

    const Case& facts_;
    const Project& project_;
    const AppVersion& version_;
    const std::vector<Card>& cards_;
};

}  // namespace

void add_remedies(const Case& facts, const Project& project, const AppVersion& version,
                  const std::vector<Card>& cards, Finding& finding,
                  std::vector<ExcludeGpu>& rules) {
    const Advisor advisor{facts, project, version, cards};
    std::vector<std::string>& remedies = finding.more_remedies;
    advisor.propose_another_version(remedies);
    advisor.propose_rules(rules, remedies);
    finding.remedy = std::move(remedies.front());
    remedies.erase(remedies.begin());
}

}  // namespace retime::doctor
