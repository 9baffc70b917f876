// Why a project sends no tasks for an idle card.
#include <fmt/core.h>

#include "idle_causes.hpp"

namespace retime::doctor {
namespace {

// One refusal is common, and the client soon asks again.
constexpr Seconds second_backoff{1200};
constexpr int most_failed_requests = 2;

std::optional<IdleCause> why_requests_bring_none(const IdleCard& idle) {
    const DoctorInput& input = idle.input;
    const boinc::ProjectSupply& supply = idle.project_supply;
    const std::string& name = idle.project.name;
    const Vendor vendor = idle.card.id.vendor;
    const std::string ask_again = fmt::format("run {}, and read the server's answer with {}",
                                              project_command(input, idle.project, "update"),
                                              boinccmd(input, "--get_messages"));
    if (supply.without_apps.contains(vendor)) {
        return IdleCause{fmt::format("{} has no app for {} cards now", name, to_string(vendor)),
                         "attach a project that has such an app"};
    }
    const auto cards = std::ranges::count(input.host().cards, CardUse::used, &Card::use);
    if (supply.uploading > 2 * std::max<std::ptrdiff_t>(idle.supply.cpus, cards)) {
        return stuck_transfers(
            input,
            fmt::format("BOINC asks {} for no tasks while so many wait to be uploaded", name));
    }
    if (supply.failed_requests > most_failed_requests) {
        return IdleCause{name + "'s server cannot be reached", ask_again, Severity::warning};
    }
    if (const auto backoff = supply.backoffs.find(vendor);
        backoff != supply.backoffs.end() && backoff->second.interval >= second_backoff) {
        return IdleCause{
            name + " has sent no tasks, though BOINC has asked more than once",
            ask_again + ". The project may lack work, or want more disk space or a newer driver",
            Severity::warning};
    }
    if (supply.no_requests_until - input.now > second_backoff) {
        return IdleCause{name + "'s server has told BOINC not to ask for a while", ask_again};
    }
    return std::nullopt;
}

}  // namespace

std::optional<IdleCause> why_no_tasks_come(const IdleCard& idle) {
    const Project& project = idle.project;
    const Vendor vendor = idle.card.id.vendor;
    const bool is_off_on_site = idle.project_supply.off_in_preferences.contains(vendor);
    if (is_off_on_site || idle.project_supply.off_in_account_manager.contains(vendor)) {
        return IdleCause{
            fmt::format("{} is set not to use {} cards", project.name, to_string(vendor)),
            fmt::format("turn them on in your preferences {}, and run {}",
                        is_off_on_site ? "on the project's site" : "at your account manager",
                        project_command(idle.input, project, "update"))};
    }
    std::optional<IdleCause> obstacle;
    bool can_use_card = false;
    for (const AppVersion& version : project.versions) {
        if (version.resources.vendor != vendor) continue;
        obstacle = why_app_cannot_use_card(idle, version, version.resources);
        can_use_card = can_use_card || !obstacle;
    }
    // A project that has sent no app at all may never have been asked, as in a new client.
    if (!can_use_card && !project.versions.empty()) return obstacle;
    if (project.suspended) return suspended_project(idle);
    if (project.no_new_tasks) {
        return IdleCause{
            project.name + " is set to no new tasks",
            "to get more, run " + project_command(idle.input, project, "allowmorework")};
    }
    for (const Task& task : project.tasks) {
        if (task.suspended && !task.finished) return suspended_task(idle, task);
    }
    if (idle.input.live->status.network_is_suspended) return suspended_network(idle.input);
    return can_use_card ? why_requests_bring_none(idle) : std::nullopt;
}

}  // namespace retime::doctor
