// The doctor command: every check, the rules in force, and with --apply the rules proposed.
#include "retime/boinc/rules.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/commands/checks.hpp"
#include "retime/commands/event_log.hpp"
#include "retime/commands/measure.hpp"
#include "retime/doctor/several_clients.hpp"
#include "retime/os/child.hpp"
#include "rules.hpp"

namespace retime::commands {

using report::Report;

Report doctor(const Context& context, const Options& options) {
    // As whoever runs us, and so before we become the folder's owner. No kernel runs.
    doctor::ShellGpus shell;
    const auto failure = failure_of([&] {
        context.events.step("Looking for the cards");
        shell = {doctor::gpu_device_files(), context.prober.list({}), os::own_environment()};
    });

    const Access access = options.apply ? access_for(options) : Access::read_only;
    Report result = run_in_data_dir(context, options, access, [&](DataDir& dir, Report& report) {
        if (failure) throw Error{*failure};
        const client::ClientState state = dir.recover_and_read();
        const Host& host = state.host();
        report.devices = describe_cards(host.cards, dir.speeds);
        report.plan = plan_without_edits(dir, host);
        const doctor::Diagnosis diagnosis = Checks{}.run_for_doctor(dir, state, report, shell);
        if (!client::uses_account_manager(state.files.folder)) {
            doctor::offer_split(host, {&report.plan.findings, &dir.findings});
        }
        report.compat = diagnosis.compat;
        report.rules_in_force = rules_in_force(dir, host);
        if (options.apply) {
            return add_rules(dir, state, diagnosis.rules, diagnosis.reasons, report.rules);
        }
        for (const ExcludeGpu& rule : diagnosis.rules) {
            report.rules.push_back({rule, boinc::rule_text(rule)});
        }
    });
    return logged(std::move(result), context, options);
}

}  // namespace retime::commands
