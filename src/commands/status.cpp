#include "retime/os/clock.hpp"
#include "retime/plan/timing.hpp"
#include "speed_book.hpp"

namespace retime::commands {

void status(const Options& options, report::Report& report) {
    Site site{options, report, require_data_folder(options), Access::look};
    if (!site.store.is_hidden()) {
        report.upkeep = {site.store.restart_count(), site.store.last_success()};
    }
    const View view = site.observe();
    const Host& host = view.snapshot.host;
    require_known_cards(options, host.cards);
    report.plan = plan::make_plan(host, SpeedBook{site}.speeds_of(host.cards),
                                  site.store.ledger(Field::flops), options.policy, os::now());
    report.plan.changes.clear();
    report.next_run_within = plan::next_fix_within(report.plan);
    if (view.rpc_failure) {
        site.note({"client-unreachable", Severity::info, view.rpc_failure->what(),
                   "running tasks are judged by their last checkpoints"});
    }
    if (view.snapshot.config.abort_jobs_on_exit) {
        site.note({"abort-on-exit", Severity::warning,
                   "abort_jobs_on_exit is set, so fix will refuse to stop the client",
                   "remove it from cc_config.xml"});
    }
}

}  // namespace retime::commands
