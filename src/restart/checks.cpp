#include "retime/restart/checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "resume_on_gpus.hpp"
#include "retime/boinc/names.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/resume_order.hpp"

namespace retime::restart {
namespace {

using client::ClientState;

std::optional<Finding> abort_on_exit(const ClientState& state) {
    const bool on_command_line =
        state.process && boinc::has_flag(state.process->arguments, "abort_jobs_on_exit");
    if (!on_command_line && !state.files.config.abort_jobs_on_exit) return std::nullopt;
    return Finding{
        FindingCode::abort_on_exit, Severity::warning,
        fmt::format("abort_jobs_on_exit is set {}, so stopping the client would abort every task",
                    on_command_line ? "on the client's command line" : "in cc_config.xml"),
        on_command_line ? "clear it with `boinccmd --read_cc_config`, then restart the client "
                          "without that flag"
                        : "remove it from cc_config.xml"};
}

std::optional<Finding> crash_at_start(const ClientState& state) {
    const auto& crash = state.files.config.crash;
    if (!crash) return std::nullopt;
    return Finding{
        FindingCode::restart_blocked, Severity::warning,
        fmt::format("BOINC's tasks are safe while it runs, but it might not survive a restart: {}, "
                    "line {}: {}",
                    (state.files.folder / "cc_config.xml").native(), crash->line, crash->cause),
        "correct that number; `boinc-retime status` lists the cards"};
}

Seconds start_delay_of(const ClientState& state) {
    // The file is read after the command line, and so wins.
    if (state.files.config.start_delay > Seconds{0}) return state.files.config.start_delay;
    const std::vector<std::string>& arguments = state.process->arguments;
    for (std::size_t i = 1; i < arguments.size(); ++i) {
        if (boinc::is_flag(arguments[i - 1], "start_delay")) {
            return Seconds{parse_number<double>(arguments[i]).value_or(0)};
        }
    }
    return {};
}

void give_up_card(const GpuAssignment& assignment, std::string_view why, Findings* card_changes) {
    const auto message =
        fmt::format("in a restart, {} cannot be kept on {}:{}, as {}", assignment.task.name,
                    to_string(assignment.vendor), fmt::join(assignment.cards, ","), why);
    if (card_changes == nullptr) {
        throw Error(Failure::deferred, message,
                    "nothing was changed. Run this again when that task has finished; or add "
                    "--allow-card-change, though some apps fail on another card");
    }
    add_finding(*card_changes,
                {FindingCode::card_changed, Severity::warning, message, after_a_card_change});
}

}  // namespace

void check_files(const ClientState& state) {
    for (const auto& finding : {abort_on_exit(state), crash_at_start(state)}) {
        if (!finding) continue;
        throw Error(Failure::unavailable, finding->message, finding->remedy, finding->code);
    }
    if (const auto& discards = state.files.would_discard; !discards.empty()) {
        throw Error(
            Failure::unavailable,
            fmt::format("BOINC was left running, because a restart would make it discard {}",
                        discards.front()),
            "put back what is missing, then run this again");
    }
}

ServiceSpec check_restart(client::Client& client, const ClientState& state) {
    check_files(state);
    return client.check_restart(state.files);
}

Journal way_back(const ClientState& state, const Journal* open,
                 const std::optional<ServiceSpec>& service, Findings* card_changes) {
    if (state.rpc_failure) throw Error{*state.rpc_failure};
    Journal journal{.client = state.process->id};
    if (service) {
        journal.service = *service;
        journal.start_delay = start_delay_of(state);
    }

    std::vector<GpuAssignment> assignments = client::gpu_assignments_of(state.host(), state.active);
    for (const ResumeStep& step : open ? open->resume_order : std::vector<ResumeStep>{}) {
        for (const GpuAssignment& paused : step.assignments) {
            if (std::ranges::count(assignments, paused.task, &GpuAssignment::task) == 0) {
                assignments.push_back(paused);
            }
        }
    }

    constexpr Seconds longest_start_delay{600};
    std::vector<GpuAssignment> kept;
    for (const GpuAssignment& assignment : assignments) {
        if (!plan::can_return(state.host(), assignment, kept)) {
            give_up_card(assignment,
                         "cc_config.xml or app_config.xml no longer leaves it room there",
                         card_changes);
        } else if (journal.start_delay > longest_start_delay) {
            give_up_card(assignment, "the client's start_delay is too long to wait out",
                         card_changes);
        } else {
            kept.push_back(assignment);
        }
    }
    journal.resume_order = plan::plan_resume_order(state.host(), std::move(kept));
    return journal;
}

Findings obstacles_to_restart(const ClientState& state) {
    Findings findings;
    const auto& failure = state.rpc_failure;
    // A client that we may not reach is probably at work, but a frozen one is not.
    if (failure && failure->finding() == FindingCode::client_unreachable) {
        findings.push_back({FindingCode::client_unreachable, Severity::warning, failure->what(),
                            failure->remedy()});
    } else if (failure) {
        findings.push_back(
            {FindingCode::client_unreachable, Severity::info,
             fmt::format("{}. Running tasks are judged by their last checkpoints", failure->what()),
             failure->remedy().empty() ? "try again in a minute" : failure->remedy()});
    }
    if (auto finding = abort_on_exit(state)) findings.push_back(std::move(*finding));
    if (auto finding = crash_at_start(state)) findings.push_back(std::move(*finding));
    return findings;
}

}  // namespace retime::restart
