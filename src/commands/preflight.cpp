#include "preflight.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "retime/boinc/names.hpp"
#include "retime/client/live.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/plan/resume_order.hpp"

namespace retime::commands {
namespace {

std::optional<Finding> abort_on_exit(const View& view) {
    const bool on_command_line =
        view.client && boinc::has_flag(view.client->arguments(), "abort_jobs_on_exit");
    if (!on_command_line && !view.snapshot.config.abort_jobs_on_exit) return std::nullopt;
    return Finding{
        FindingCode::abort_on_exit, Severity::warning,
        fmt::format("abort_jobs_on_exit is set {}, so stopping the client would abort every task",
                    on_command_line ? "on the client's command line" : "in cc_config.xml"),
        on_command_line ? "clear it with `boinccmd --read_cc_config`, then restart the client "
                          "without that flag"
                        : "remove it from cc_config.xml"};
}

void refuse_if_a_stop_loses_tasks(const View& view) {
    if (const auto finding = abort_on_exit(view)) {
        throw Error(Failure::unavailable, finding->message, finding->remedy, finding->code);
    }
    if (!view.snapshot.would_discard.empty()) {
        throw Error(Failure::unavailable,
                    fmt::format("a restart would make the client discard {}",
                                view.snapshot.would_discard.front()),
                    "put back what is missing, then run this again");
    }
}

// The client's last save, our backup and the new file.
void require_room(const View& view) {
    const std::uintmax_t needed = 3 * view.snapshot.editable.state.text.size() + os::mebibyte;
    if (os::free_space(view.snapshot.folder) >= needed) return;
    throw Error(Failure::io,
                fmt::format("{} has too little space to stop the client safely",
                            view.snapshot.folder.native()),
                fmt::format("free at least {} MiB", needed / os::mebibyte + 1));
}

void give_up_seat(Site& site, const GpuAssignment& assignment, std::string_view why) {
    const auto message =
        fmt::format("{} cannot be kept on {}:{}, as {}", assignment.task.name,
                    to_string(assignment.vendor), fmt::join(assignment.cards, ","), why);
    if (!site.options.allow_card_change) {
        throw Error(Failure::deferred, message,
                    "run again when it has finished, or with --allow-card-change; some apps fail "
                    "on another card");
    }
    site.note(
        {FindingCode::card_changed, Severity::warning, message, "check that the task goes on"});
}

Seconds start_delay_of(const View& view) {
    // The file is read after the command line, and so wins.
    if (view.snapshot.config.start_delay > Seconds{0}) return view.snapshot.config.start_delay;
    const auto arguments = view.client->arguments();
    for (std::size_t i = 1; i < arguments.size(); ++i) {
        if (boinc::is_flag(arguments[i - 1], "start_delay")) {
            return Seconds{parse_number<double>(arguments[i]).value_or(0)};
        }
    }
    return {};
}

std::vector<ResumeStep> plan_seating(Site& site, const View& view, Seconds start_delay) {
    constexpr Seconds longest_start_delay{600};
    const boinc::DataDirFiles& snapshot = view.snapshot;
    const std::vector<GpuAssignment> running =
        client::gpu_assignments_of(snapshot.host, view.active);
    std::vector<GpuAssignment> assignments;
    for (const GpuAssignment& assignment : running) {
        if (!plan::can_return(snapshot.host, assignment, assignments)) {
            give_up_seat(site, assignment,
                         "cc_config.xml or app_config.xml no longer leaves it room there");
        } else if (start_delay > longest_start_delay) {
            give_up_seat(site, assignment, "the client's start_delay is too long to wait out");
        } else {
            assignments.push_back(assignment);
        }
    }
    return plan::plan_resume_order(snapshot.host, std::move(assignments));
}

}  // namespace

Journal plan_outage(Site& site, View& view, Disruption disruption) {
    Journal journal{.client = view.client->id()};
    if (disruption == Disruption::stop) {
        refuse_if_a_stop_loses_tasks(view);
        journal.service =
            client::identify_service(*view.client, site.folder, site.options.supervisor);
        require_room(view);
        journal.start_delay = start_delay_of(view);
    }
    if (view.rpc_failure) throw Error{*view.rpc_failure};
    journal.snoozes = client::snoozes_of(view.rpc->status(), os::now());
    journal.resume_order = plan_seating(site, view, journal.start_delay);
    return journal;
}

void note_obstacles(Site& site, const View& view) {
    if (view.rpc_failure) {
        site.note({FindingCode::client_unreachable, Severity::info, view.rpc_failure->what(),
                   "running tasks are judged by their last checkpoints"});
    }
    if (auto finding = abort_on_exit(view)) site.note(std::move(*finding));
}

}  // namespace retime::commands
