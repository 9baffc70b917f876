// The commands that say how things stand: status and history.
#include <fstream>

#include "retime/commands/checks.hpp"
#include "retime/commands/measure.hpp"
#include "retime/os/child.hpp"
#include "retime/plan/recording.hpp"

namespace retime::commands {

using report::Report;

Report status(const Context& context, const Options& options) {
    return run_in_data_dir(context, options, Access::read_only, [&](DataDir& dir, Report& report) {
        if (!dir.store.is_hidden()) {
            report.restart_stats = {dir.store.restart_count(), dir.store.last_success()};
        }
        const client::ClientState state = dir.recover_and_read();
        const Host& host = state.host();
        report.devices = describe_cards(host.cards, dir.speeds);
        report.plan = plan_without_edits(dir, host);
        report.next_run_within = plan::next_fix_within(report.plan);
        Checks{}.run(dir, state, report);
    });
}

Report history(const Context& context, const Options& options) {
    return run_in_data_dir(context, options, Access::read_only, [&](DataDir& dir, Report& report) {
        const client::ClientState state = dir.read();
        for (const Project& project : state.host().projects) {
            std::ranges::move(plan::group_runs(project), std::back_inserter(report.history));
        }
        if (options.svg_file.empty() || options.dry_run) return;
        const std::string chart = report::to_svg(report.history);
        const os::AsRoot root;  // safe: the path is the caller's own choice
        if (!(std::ofstream{options.svg_file} << chart << std::flush)) {
            os::throw_errno("write", options.svg_file.native());
        }
    });
}

}  // namespace retime::commands
