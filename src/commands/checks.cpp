#include "retime/commands/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "retime/boinc/names.hpp"
#include "retime/commands/split.hpp"
#include "retime/cuda_compat/compat_table.hpp"
#include "retime/model/text.hpp"
#include "retime/os/identity.hpp"
#include "retime/restart/checks.hpp"
#include "rules.hpp"

namespace retime::commands {
namespace {

using client::ClientState;

constexpr Seconds slow_facts_last{3600};
constexpr Seconds bad_news_lasts{300};  // a download may end, or an obstacle go

// With less time than this to a rescue, nothing is done that could take long.
constexpr Seconds rescue_is_near{300};

// A failing card can take a task a second.
constexpr Seconds pass_after_a_failure{1};

std::string subject_of_slow_facts(const ClientState& state) {
    std::string subject = state.process ? state.process->id.start_id : "";
    subject += state.rpc_failure ? " silent" : "";
    for (const Project& project : state.host().projects) {
        for (const AppVersion& version : project.versions) subject += subject_of(project, version);
    }
    return subject;
}

// The client reads a text of ours a moment before the text is in the file.
constexpr Seconds time_to_write_a_file{10};

std::optional<int> unusual_port_of(const ClientState& state) {
    if (!state.process) return std::nullopt;
    const std::vector<std::string>& arguments = state.process->arguments;
    for (std::size_t i = 1; i < arguments.size(); ++i) {
        if (boinc::is_flag(arguments[i - 1], "gui_rpc_port"))
            return parse_number<int>(arguments[i]);
    }
    return std::nullopt;
}

WallTime last_change_to_settings(const boinc::DataDirFiles& files) {
    WallTime last = files.cc_config ? files.cc_config->status.changed() : WallTime{};
    for (const auto& [url, file] : files.app_configs) last = std::max(last, file.status.changed());
    return last;
}

bool is_rescue_near(const ApplyResult& pass, const Plan& plan) {
    if (pass.error) return false;  // none can be made
    return std::ranges::any_of(plan.risks, [&](const Risk& risk) {
        return pass.decision.action != plan::Action::restart && risk.watch_for &&
               *risk.watch_for < rescue_is_near;
    });
}

void add_urgent_rules(DataDir& dir, const ClientState& state, const doctor::Diagnosis& diagnosis,
                      ApplyResult& pass, report::Report& report) {
    // A rule ends any hold, and tasks that are paused for a restart must stay paused.
    const Journal* journal = dir.executor->journal();
    if (pass.decision.action == plan::Action::wait &&
        (pass.decision.is_urgent || (journal != nullptr && !journal->paused_by_us.empty()))) {
        return;
    }
    if (journal != nullptr) pass.next_pass = pass_after_a_failure;
    dir.executor->finish();
    add_rules(dir, state, diagnosis.urgent_rules, diagnosis.reasons, report.rules);
}

}  // namespace

Plan plan_without_edits(DataDir& dir, const Host& host) {
    Plan plan =
        plan::make_plan(host, dir.speeds.of(host.cards), dir.store.edit_history(Field::flops),
                        dir.options.policy, dir.context.clock.now());
    plan.drop_edits();
    return plan;
}

doctor::DoctorInput facts_in_the_files(DataDir& dir, const ClientState& state, CompatTable compat) {
    return {.files = state.files,
            .compat = std::move(compat),
            .reported = state.reported,
            .speeds = dir.speeds.of(state.host().cards),
            .edit_history = dir.store.edit_history(Field::flops),
            .policy = dir.options.policy,
            .now = dir.context.clock.now(),
            .client_is_running = state.process.has_value(),
            .unusual_port = unusual_port_of(state),
            .rule_notes = dir.store.rule_notes()};
}

std::optional<doctor::RestartObstacle> Checks::try_restart(client::Client& client,
                                                           const ClientState& state) const {
    if (!state.process) return std::nullopt;
    const std::vector<std::string>& arguments = state.process->arguments;
    // Another user sees too little of the process to judge by more than its arguments.
    const bool is_owner = os::acts_as_owner_of(client.data_dir());
    if (!is_owner && !boinc::has_flag(arguments, "launched_by_manager")) return std::nullopt;
    if (const auto& failure = state.rpc_failure;
        is_owner && failure &&
        (failure->failure() == Failure::permission || boinc::has_flag(arguments, "no_gui_rpc"))) {
        return doctor::RestartObstacle{failure->what(), failure->remedy()};
    }
    std::optional<doctor::RestartObstacle> obstacle;
    try {
        if (caller_ == Caller::status) {
            client.service();
        } else {
            client.check_restart(state.files);
        }
    } catch (const client::RestartRefusal& refusal) {
        if (refusal.is_about_this_run && caller_ != Caller::watcher) return std::nullopt;
        obstacle = {refusal.cause, refusal.remedy(), !refusal.is_about_this_run};
    } catch (const Error& refusal) {
        obstacle = {refusal.what(), refusal.remedy()};
    }
    // A client that is on its way out gives all kinds of answers.
    if (obstacle && !client.is_alive(state.process->id)) return std::nullopt;
    return obstacle;
}

void Checks::gather_slow_facts(DataDir& dir, const ClientState& state) {
    const Seconds now = dir.context.clock.monotonic();
    const std::string subject = subject_of_slow_facts(state);
    const bool awaits_files = std::ranges::any_of(
        compat_, [](const VersionCompat& version) { return !version.missing.empty(); });
    const Seconds lifetime = awaits_files || restart_obstacle_ ? bad_news_lasts : slow_facts_last;
    if (is_in_a_hurry_ || (subject == gathered_for_ && now - gathered_at_ < lifetime)) return;
    compat_ = cuda_compat::read_compat_table(state.files);
    restart_obstacle_ = try_restart(dir.context.client, state);
    gathered_for_ = subject;
    gathered_at_ = now;
}

void Checks::ask_client(DataDir& dir, const ClientState& state, doctor::DoctorInput& input) {
    client::Client& client = dir.context.client;
    // Cards that we keep idle ourselves are accounted for by the journal's finding, or the split's.
    if (!dir.store.open_journal() && !is_draining(client.data_dir())) {
        // The tasks are asked for again, as the slow facts may have taken seconds.
        doctor::LiveClient live{client.status(), client.active_tasks(), client.preferences()};
        const auto file = client.state_file_status();
        live.saved_at = file ? file->changed() : input.now;
        input.live = std::move(live);
    }
    if (is_in_a_hurry_) return;
    const auto note_reading = [&](WallTime time) {
        config_read_at_ = std::max(config_read_at_, time + time_to_write_a_file);
    };
    note_reading(state.process->started);
    if (last_change_to_settings(state.files) > config_read_at_) {
        if (const auto time = client.config_reread_at()) note_reading(*time);
    }
    input.config_read_at = config_read_at_;
}

doctor::Diagnosis Checks::run(DataDir& dir, const ClientState& state, report::Report& report) {
    add_findings(dir.findings, restart::obstacles_to_restart(state));
    gather_slow_facts(dir, state);
    doctor::DoctorInput input = facts_in_the_files(dir, state, compat_);
    input.shell = shell_;
    input.restart_obstacle = restart_obstacle_;
    if (caller_ == Caller::doctor) {
        const auto process = state.process ? std::optional{state.process->id} : std::nullopt;
        input.client = doctor::read_client_gpus(dir.context.client.data_dir(), process, shell_);
    }
    // If it has stopped answering since, the next reading says so.
    if (state.process && !state.rpc_failure) failure_of([&] { ask_client(dir, state, input); });

    doctor::Diagnosis diagnosis = doctor::diagnose(input, report.plan);
    report.plan.findings = diagnosis.plan.findings;
    add_findings(dir.findings, diagnosis.findings);
    return diagnosis;
}

doctor::Diagnosis Checks::run_for_doctor(DataDir& dir, const ClientState& state,
                                         report::Report& report, doctor::ShellGpus shell) {
    caller_ = Caller::doctor;
    shell_ = std::move(shell);
    return run(dir, state, report);
}

void Checks::run_for_watcher(DataDir& dir, ApplyResult& pass, report::Report& report) {
    std::optional<ClientState> state = std::exchange(pass.state, std::nullopt);
    if (dir.context.clock.is_interrupted()) return;
    caller_ = Caller::watcher;
    is_in_a_hurry_ = is_rescue_near(pass, report.plan);
    const auto failure = failure_of([&] {
        if (!state) state = dir.read();
        const doctor::Diagnosis diagnosis = run(dir, *state, report);
        if (diagnosis.has_fresh_failure) {
            pass.next_pass = std::min(pass.next_pass, pass_after_a_failure);
        }
        if (dir.options.apply && !diagnosis.urgent_rules.empty()) {
            add_urgent_rules(dir, *state, diagnosis, pass, report);
        }
    });
    if (!failure || dir.context.clock.is_interrupted()) return;
    add_finding(
        dir.findings,
        {.code = FindingCode::check_failed,
         .message = fmt::format("{}, as {}. Time limits are still watched",
                                report.rules.empty() ? "the host could not be checked for trouble"
                                                     : "no rule could be added for a failing card",
                                failure->what()),
         .remedy = failure->remedy().empty() ? "run `sudo boinc-retime doctor`" : failure->remedy(),
         .subject = "watcher"});
}

}  // namespace retime::commands
