#include "fix.hpp"

#include "retime/os/clock.hpp"
#include "retime/plan/timing.hpp"

namespace retime::commands {

Fix::Fix(Site& site)
    : site_(site), speeds_(site), edit_history_(site.store.edit_history(Field::flops)) {}

void Fix::run(View view) {
    if (view.rpc && !site_.options.dry_run) site_.keep_runs();
    // Only a measurement can show that nominal speeds which look safe are not.
    const bool must_look = site_.options.force && !site_.options.dry_run && view.client &&
                           plan(view.snapshot).changes.empty();
    if (must_look && needs_idle_cards(view)) {
        with_idle_cards(site_, view, [&] { use_idle_cards(); });
        view = site_.observe();
    }
    const std::vector<Card> cards = view.snapshot.host.cards;
    transact(site_, std::move(view), *this);
    if (site_.report.plan.apps.empty() || site_.options.dry_run ||
        speeds_.unknown_among(cards).empty()) {
        return;
    }
    site_.note(
        {FindingCode::card_not_measured, Severity::info,
         "a card has not been measured, and its nominal speed may hide a risk",
         site_.options.all ? "run boinc-retime probe --all once" : "run boinc-retime probe once"});
}

Plan Fix::plan(const boinc::DataDirFiles& snapshot) {
    const Host& host = snapshot.host;
    return plan::make_plan(host, speeds_.speeds_of(host.cards), edit_history_, site_.options.policy,
                           os::now());
}

bool Fix::justifies_restart(const Plan& plan) {
    const Options& options = site_.options;
    if (options.force) return true;
    if (options.horizon) return plan::is_due_within(plan, *options.horizon);
    return plan::justifies_restart(plan, site_.store.last_restart(), os::now());
}

bool Fix::would_measure(const View& view) {
    const Plan planned = plan(view.snapshot);
    return site_.options.force ||
           (planned.has_work() && (!view.client || justifies_restart(planned)));
}

bool Fix::needs_idle_cards(const View& view) {
    auto unknown = speeds_.unknown_among(view.snapshot.host.cards);
    return !unknown.empty() && speeds_.prepare(view, std::move(unknown));
}

void Fix::use_idle_cards() {
    speeds_.measure();
}

void fix(const Options& options, report::Report& report) {
    Site site{options, report, require_data_folder(options),
              options.dry_run ? Access::look : Access::change};
    View view = begin(site);
    require_known_cards(options, view.snapshot.host.cards);
    Fix{site}.run(std::move(view));
    site.record_success();
    if (!report.changed) report.next_run_within = plan::next_fix_within(report.plan);
}

}  // namespace retime::commands
