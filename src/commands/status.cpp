// The commands that say how things stand: status, history and doctor.
#include <fstream>

#include "retime/boinc/rules.hpp"
#include "retime/commands/measure.hpp"
#include "retime/cuda_compat/compat_table.hpp"
#include "retime/doctor/diagnosis.hpp"
#include "retime/os/child.hpp"
#include "retime/plan/recording.hpp"
#include "retime/restart/checks.hpp"
#include "rules.hpp"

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
        Plan plan =
            plan::make_plan(host, dir.speeds.of(host.cards), dir.store.edit_history(Field::flops),
                            options.policy, context.clock.now());
        plan.drop_edits();
        report.next_run_within = plan::next_fix_within(plan);
        report.plan = std::move(plan);
        add_findings(dir.findings, restart::obstacles_to_restart(state));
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

Report doctor(const Context& context, const Options& options) {
    // As whoever runs us, and so before we become the folder's owner. No kernel runs.
    doctor::ShellGpus shell;
    const auto failure = failure_of([&] {
        context.events.step("Looking for the cards");
        shell = {doctor::gpu_device_files(), context.prober.list({}), os::own_environment()};
    });

    const Access access = options.apply ? access_for(options) : Access::read_only;
    return run_in_data_dir(context, options, access, [&](DataDir& dir, Report& report) {
        if (failure) throw Error{*failure};
        const client::ClientState state = dir.recover_and_read();
        const Host& host = state.host();
        const auto process = state.process ? std::optional{state.process->id} : std::nullopt;
        report.devices = describe_cards(host.cards, dir.speeds);
        doctor::Diagnosis diagnosis = doctor::diagnose(
            {state.files, cuda_compat::read_compat_table(state.files), state.reported,
             dir.speeds.of(host.cards), dir.store.edit_history(Field::flops), options.policy,
             context.clock.now(), process.has_value(), shell,
             doctor::read_client_gpus(context.client.data_dir(), process, shell)});
        report.plan = std::move(diagnosis.plan);
        report.compat = std::move(diagnosis.compat);
        add_findings(dir.findings, diagnosis.findings);
        add_findings(dir.findings, restart::obstacles_to_restart(state));

        for (const ExcludeGpu& rule : diagnosis.rules) {
            report.rules.push_back({rule, boinc::rule_text(rule)});
        }
        if (!options.apply) return;
        add_rules(dir, state, diagnosis.rules);
        for (report::RuleLine& line : report.rules) line.action = report::RuleAction::add;
    });
}

}  // namespace retime::commands
