// The three commands that edit the state file: fix, undo and move.
#include <fmt/core.h>

#include "retime/commands/apply.hpp"
#include "retime/commands/event_log.hpp"
#include "retime/commands/measure.hpp"
#include "retime/commands/protection.hpp"
#include "retime/cuda_compat/compat_table.hpp"
#include "retime/model/text.hpp"
#include "retime/restart/checks.hpp"
#include "rules.hpp"
#include "time_changes.hpp"

namespace retime::commands {
namespace {

using plan::Trigger;
using report::Report;

Trigger trigger_of(const RestartOptions& options) {
    if (options.force) return Trigger::any_change;
    return options.horizon ? Trigger::horizon : Trigger::any_risk;
}

Planner fix_planner(DataDir& dir) {
    return [&dir, edits = dir.store.edit_history(Field::flops)](const boinc::DataDirFiles& files,
                                                                const Speeds& speeds) {
        return plan::make_plan(files.host, speeds, edits, dir.options.policy,
                               dir.context.clock.now());
    };
}

// The last plan to be made is the one that is reported, and only here is its host at hand.
Planner with_times(Planner planner, const Options& options, Report& report) {
    if (options.output.json || options.output.quiet) return planner;
    return [planner = std::move(planner), &report](const boinc::DataDirFiles& files,
                                                   const Speeds& speeds) {
        Plan plan = planner(files, speeds);
        report.times = time_changes(files.host, plan.changes);
        return plan;
    };
}

std::optional<Finding> undo_will_not_last(DataDir& dir, bool undoes_limits) {
    const auto warning = [](std::string message, std::string remedy) {
        return Finding{FindingCode::undo_will_not_last, Severity::warning, std::move(message),
                       std::move(remedy)};
    };
    if (!os::heartbeats_on(dir.context.client.data_dir()).empty()) {
        return warning(
            undoes_limits ? "the watcher is running, and will raise the limits again "
                            "when a task needs it"
                          : "the watcher is running. If it was given --apply, it will "
                            "add a rule again for a card that keeps failing",
            "for undo to last, first run: sudo systemctl disable --now boinc-retime-watch");
    }
    if (!undoes_limits || dir.store.checker().kind != store::Checker::Kind::schedule) {
        return std::nullopt;
    }
    return warning(
        "fix has been running on a schedule, and its next run may raise the limits again",
        "for undo to last, remove its cron job, or run: sudo systemctl disable --now "
        "boinc-retime.timer");
}

// A task that a start would discard is in no plan, so nothing would seem to be at risk.
void refuse_unknown_tasks(DataDir& dir, const client::ClientState& state) {
    const auto is_unknown = [&](const client::ActiveTask& active) {
        bool is_known = false;
        with_task(state.host(), active.id, [&](const Project&, const Task&) { is_known = true; });
        return !is_known;
    };
    if (state.files.would_discard.empty() || std::ranges::none_of(state.active, is_unknown)) return;
    dir.executor->refuse(failure_of([&] { restart::check_files(state); }).value());
}

// An aborted task is at risk no longer, so the run would otherwise pass for a success.
void report_aborts(DataDir& dir, ApplyResult& result) {
    const std::set<std::string>& tasks = dir.aborted_meanwhile();
    if (tasks.empty()) return;
    const Error loss{
        Failure::unavailable,
        fmt::format("{} ran out of time before BOINC could be restarted. No other task was lost",
                    listed(first_few({tasks.begin(), tasks.end()}))),
        "the watcher acts sooner than this command can. To start it, run: sudo boinc-retime setup",
        FindingCode::time_limit_exceeded};
    add_finding(dir.findings, {*loss.finding(), Severity::error, loss.what(), loss.remedy()});
    if (!result.error) result.error = loss;
}

void take_result(ApplyResult result, Report& report) {
    report.plan = std::move(result.plan);
    report.discarded = result.decision.discarded;
    report.at_stake = result.decision.at_stake;
    if (result.error) throw Error{*result.error};
}

}  // namespace

bool is_fix_due(DataDir& dir, const client::ClientState& state) {
    const RestartOptions& options = dir.options.restart;
    const Plan plan = fix_planner(dir)(state.files, dir.speeds.of(state.host().cards));
    const plan::ClientFacts facts{state.process.has_value(), false, dir.store.last_restart()};
    const plan::RestartPolicy policy{trigger_of(options), dir.options.policy, {}, options.horizon};
    return options.force ||
           plan::decide(plan, state.host(), facts, policy, dir.context.clock.now()).action !=
               plan::Action::nothing;
}

ApplyResult protect(DataDir& dir, client::ClientState state, Trigger trigger, Report& report) {
    if (state.process) dir.keep_records();
    const Planner planner = trigger == Trigger::watch
                                ? fix_planner(dir)
                                : with_times(fix_planner(dir), dir.options, report);
    const std::vector<Card> cards = state.host().cards;
    report.devices = describe_cards(cards, dir.speeds);

    // Only a measurement can show that nominal speeds which look safe are not.
    const auto is_forced_to_look = [&] {
        return dir.options.restart.force &&
               planner(state.files, dir.speeds.of(cards)).changes.empty();
    };
    if (!dir.is_dry_run() && (!state.process || is_forced_to_look()) &&
        choose_cards(dir, state, Cards::unknown)) {
        const ClientToPause alone{dir};
        measure({&alone, 1});
        state = dir.read();
    }

    ApplyResult result = apply(dir, std::move(state), planner, trigger, true);
    report.devices = describe_cards(cards, dir.speeds);
    const auto is_untried = [&](const Card& card) { return !dir.speeds.earlier_failure(card); };
    if (!result.error && !result.plan.apps.empty() && !dir.is_dry_run() &&
        std::ranges::any_of(dir.speeds.unknown_among(cards), is_untried)) {
        add_finding(dir.findings,
                    {FindingCode::card_not_measured, Severity::info,
                     "a card has not been measured. If it is slower than BOINC rates it, a task "
                     "could be at risk unseen",
                     dir.options.clients.all ? "run this once: sudo boinc-retime probe --all"
                                             : "run this once: sudo boinc-retime probe"});
    }
    return result;
}

Report fix(const Context& context, const Options& options) {
    // Beside a watcher, the findings are the watcher's to tell.
    bool is_unattended = false;
    Report result =
        run_in_data_dir(context, options, access_for(options), [&](DataDir& dir, Report& report) {
            is_unattended =
                (options.restart.horizon > Seconds{} || !options.notify_command.empty()) &&
                os::heartbeats_on(context.client.data_dir()).empty();
            client::ClientState state = dir.recover_and_read();
            refuse_unknown_tasks(dir, state);
            if (is_unattended) check_period(dir, state.host(), options.restart.horizon);
            ApplyResult applied =
                protect(dir, std::move(state), trigger_of(options.restart), report);
            report_aborts(dir, applied);
            take_result(std::move(applied), report);
            dir.record_success(checker_after_fix(dir));
            if (!dir.executor->effects().edited) {
                report.next_run_within = plan::next_fix_within(report.plan);
            }
        });
    return logged(std::move(result), context, options, is_unattended);
}

Report undo(const Context& context, const Options& options) {
    Options without_speeds = options;
    without_speeds.speeds.given.clear();
    Report undone = run_in_data_dir(
        context, without_speeds, access_for(options), [&](DataDir& dir, Report& report) {
            client::ClientState state = dir.recover_and_read();
            const bool undoes_limits = options.undo.limits || !options.undo.rules;
            const bool undoes_rules = options.undo.rules || !options.undo.limits;
            if (auto finding = undo_will_not_last(dir, undoes_limits)) {
                dir.findings.push_back(std::move(*finding));
            }
            // First, since a task that runs on a card that a rule excludes could not return to it.
            if (undoes_rules) remove_added_rules(dir, state, report.rules);
            if (!undoes_limits) return;
            const restart::Effects& effects = dir.executor->effects();
            if (effects.config_changed) state = dir.read();

            const EditHistory edits = dir.store.edit_history();
            const auto planner = [&](const boinc::DataDirFiles& files, const Speeds&) {
                return plan::make_undo_plan(files.host, edits);
            };
            ApplyResult result = apply(dir, std::move(state), with_times(planner, options, report),
                                       Trigger::any_change, false);
            // Changes that are listed beside `changed` would pass for made.
            if (effects.config_changed && !effects.edited) result.plan.drop_edits();
            take_result(std::move(result), report);
            // Whoever is leaving need not be told that nothing looks after the client.
            failure_of([&] { dir.store.set_checker({}); });
        });
    return logged(std::move(undone), context, options);
}

Report move(const Context& context, const Options& options) {
    const Access access = options.move.confirmed ? access_for(options) : Access::read_only;
    Report moved = run_in_data_dir(context, options, access, [&](DataDir& dir, Report& report) {
        client::ClientState state = dir.recover_and_read();
        report.devices = describe_cards(state.host().cards, dir.speeds);
        const EditHistory edits = dir.store.edit_history(Field::flops);
        const auto planner = [&](const boinc::DataDirFiles& files, const Speeds& speeds) {
            const plan::MoveRequest& request = options.move.request;
            const plan::MoveTarget target =
                plan::find_move_target(files.host, request, cuda_compat::read_compat_table(files));
            return plan::make_move_plan(files.host, request, target, speeds, edits, options.policy,
                                        context.clock.now());
        };
        ApplyResult result = apply(dir, std::move(state), planner, Trigger::any_change, false);
        const std::size_t moves = result.plan.moves.size();
        take_result(std::move(result), report);
        if (options.dry_run || options.move.confirmed || moves == 0) return;
        throw Error(Failure::usage,
                    fmt::format("nothing was changed: {} would be moved, but --yes was not given",
                                count_of(moves, "task")),
                    "read the plan and the warning above, then run the same command with --yes");
    });
    return logged(std::move(moved), context, options);
}

}  // namespace retime::commands
