#include <fmt/core.h>

#include "retime/boinc/installation.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/plan/card_fit.hpp"
#include "retime/plan/eligibility.hpp"
#include "speed_book.hpp"
#include "transaction.hpp"

namespace retime::commands {
namespace {

void warn_of_unfit_cards(const Host& host, const plan::Route& route,
                         const Installations& installations, Findings& findings) {
    const AppVersion& target = route.project.versions[route.target];
    for (const CardId id :
         plan::eligible_cards(host.cards, route.project, target, target.resources)) {
        const Card& card = *std::ranges::find(host.cards, id, &Card::id);
        const Verdict verdict = plan::fit_on(card, route.project, target, installations);
        if (verdict.fit != Fit::cannot_run) continue;
        findings.push_back({"no-kernel-image",
                            Severity::error,
                            fmt::format("{} cannot run on {}, so tasks that land there will fail",
                                        label_of(target), label_of(card)),
                            "exclude that card first, with boinc-retime doctor --apply",
                            {verdict.evidence}});
    }
}

class Moving : public Job {
public:
    explicit Moving(Site& site)
        : options_(site.options), speeds_(site), ledger_(site.store.ledger(Field::flops)) {}

    Plan plan(const boinc::Snapshot& snapshot) override {
        const Host& host = snapshot.host;
        const plan::MoveRequest& request = options_.move.request;
        const Installations installations = boinc::read_installations(snapshot);
        const plan::Route route =
            plan::find_route(host, request, installations, snapshot.config.forbidden);
        Plan plan = plan::make_move_plan(host, request, route, speeds_.speeds_of(host.cards),
                                         ledger_, options_.policy, os::now());
        if (!plan.moves.empty()) warn_of_unfit_cards(host, route, installations, plan.findings);
        return plan;
    }

    bool justifies_restart(const Plan& plan) override { return !plan.moves.empty(); }

private:
    const Options& options_;
    SpeedBook speeds_;
    Ledger ledger_;
};

}  // namespace

void move(const Options& options, report::Report& report) {
    Options in_effect = options;
    in_effect.dry_run = options.dry_run || !options.move.confirmed;
    Site site{in_effect, report, require_data_folder(options),
              in_effect.dry_run ? Access::look : Access::change};
    View view = begin(site);
    require_known_cards(options, view.snapshot.host.cards);
    Moving job{site};
    transact(site, std::move(view), job);

    if (options.dry_run || options.move.confirmed || report.plan.moves.empty()) return;
    throw Error(Failure::usage,
                fmt::format("{} would be moved, but --yes was not given",
                            count_of(report.plan.moves.size(), "task")),
                "read the plan and the warning, then run this again with --yes");
}

}  // namespace retime::commands
