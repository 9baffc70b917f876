// Why the client does not start a waiting task on an idle card.
#include <fmt/core.h>

#include <cmath>

#include "idle_causes.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

constexpr Seconds longest_download{1800};
constexpr ClientVersion first_to_keep_cpu_limit{8, 2, 14};

std::string app_of(const IdleCard& idle, const AppVersion& version) {
    return fmt::format("{}'s app {}", idle.project.name, version.app);
}

std::string in_app_config(const IdleCard& idle, std::string_view change) {
    const os::Path folder = boinc::project_folder(idle.input.files.folder, idle.project);
    return fmt::format("{} in {}, and run {}", change, (folder / "app_config.xml").native(),
                       reread_command(idle.input));
}

std::optional<IdleCause> why_too_few_cards_are_free(const IdleCard& idle, const AppVersion& version,
                                                    const Resources& needs) {
    if (needs.gpus <= 1) return std::nullopt;
    const auto is_free = [&](const plan::CardAccess& access) {
        return access.is_given() && !idle.load.busy_cards.contains(access.card->id);
    };
    const auto free_cards = std::ranges::count_if(
        plan::card_access(idle.input.host().cards, idle.project, version, needs), is_free);
    if (std::ceil(needs.gpus) <= static_cast<double>(free_cards)) return std::nullopt;
    return IdleCause{fmt::format("{} takes {:g} cards at once, and fewer are free",
                                 app_of(idle, version), needs.gpus),
                     "attach a project whose tasks take one card"};
}

std::optional<IdleCause> why_too_many_run(const IdleCard& idle, const AppVersion& version) {
    const auto cause = [&](std::string_view tag, int limit, std::string_view whose) {
        return IdleCause{fmt::format("{} lets {} run only {} at a time", tag, whose,
                                     count_of(static_cast<std::size_t>(limit), "task")),
                         in_app_config(idle, fmt::format("write <{0}>{1}</{0}>", tag, limit + 1))};
    };
    const Project& project = idle.project;
    const auto of_app = idle.load.of_app.find({project.url, version.app});
    if (version.max_concurrent > 0 && of_app != idle.load.of_app.end() &&
        of_app->second >= version.max_concurrent) {
        return cause("max_concurrent", version.max_concurrent, app_of(idle, version));
    }
    const auto of_project = idle.load.of_project.find(project.url);
    if (project.max_concurrent > 0 && of_project != idle.load.of_project.end() &&
        of_project->second >= project.max_concurrent) {
        return cause("project_max_concurrent", project.max_concurrent, project.name);
    }
    return std::nullopt;
}

// GPU tasks may take one CPU more than there are, unless a newer client has a limit to keep.
std::optional<IdleCause> why_no_cpu_is_left(const IdleCard& idle, const AppVersion& version,
                                            const Resources& needs) {
    if (idle.supply.cpus <= 0) return std::nullopt;
    const double share = idle.input.live->preferences.cpu_share;
    const double usable = std::max(std::floor(idle.supply.cpus * share), 1.0);
    const double taken = idle.load.cpus_ahead;
    const double wanted = taken + needs.cpus;
    const bool is_strict = share < 1 && idle.input.host().client_version >= first_to_keep_cpu_limit;
    if (is_strict ? wanted <= usable : taken < usable || wanted <= usable + 1) return std::nullopt;
    return IdleCause{
        fmt::format("no CPU is left for {}. A task wants {:g}, BOINC may use {:g}, and urgent "
                    "tasks and those on other cards take {:g}",
                    app_of(idle, version), needs.cpus, usable, taken),
        in_app_config(
            idle, fmt::format("let BOINC use more CPUs, or put <app><name>{}</name><gpu_versions>"
                              "<gpu_usage>{:g}</gpu_usage><cpu_usage>0.1</cpu_usage></gpu_versions>"
                              "</app>",
                              boinc::escaped(version.app), needs.gpus)),
        Severity::warning};
}

std::optional<IdleCause> why_no_memory_is_left(const IdleCard& idle, const Task& task,
                                               const client::ActiveTask* active) {
    if (active != nullptr && active->lacks_shared_memory) {
        return IdleCause{"the system has no shared memory left for another task",
                         "run fewer tasks at once, or raise kernel.shmall and kernel.shmmni",
                         Severity::warning};
    }
    const auto& bounds = idle.project_supply.memory_bounds;
    const auto bound = bounds.find(idle.project.workunits[task.workunit].name);
    const double allowed = idle.supply.memory * idle.input.live->preferences.memory_share;
    const bool lacks_memory = active != nullptr
                                  ? active->lacks_memory
                                  : allowed > 0 && bound != bounds.end() && bound->second > allowed;
    if (!lacks_memory) return std::nullopt;
    return IdleCause{idle.project.name + "'s tasks are waiting for memory",
                     "let BOINC use more memory and swap space in its computing preferences",
                     Severity::warning};
}

}  // namespace

IdleCause suspended_project(const IdleCard& idle) {
    return {idle.project.name + " is suspended",
            "to resume the project, run " + project_command(idle.input, idle.project, "resume")};
}

IdleCause suspended_task(const IdleCard& idle, const Task& task) {
    return {idle.project.name + " has suspended tasks, and BOINC asks for no more meanwhile",
            "to resume the first, run " + task_command(idle.input, idle.project, task, "resume")};
}

IdleCause suspended_network(const DoctorInput& input) {
    return {"BOINC's network activity is suspended",
            fmt::format("run {}, and check the daily schedule and the transfer limit in BOINC's "
                        "computing preferences",
                        boinccmd(input, "--set_network_mode auto"))};
}

IdleCause stuck_transfers(const DoctorInput& input, std::string text) {
    return {std::move(text),
            fmt::format("{} shows the files, and {} tries them again",
                        boinccmd(input, "--get_file_transfers"),
                        boinccmd(input, "--network_available")),
            Severity::warning};
}

std::optional<IdleCause> why_app_cannot_use_card(const IdleCard& idle, const AppVersion& version,
                                                 const Resources& needs) {
    for (const plan::CardAccess& access :
         plan::card_access(idle.input.host().cards, idle.project, version, needs)) {
        if (access.card->id != idle.card.id || access.is_given()) continue;
        if (access.obstacle == plan::Obstacle::excluded) {
            return IdleCause{
                fmt::format("an exclude_gpu rule keeps {} off the card", app_of(idle, version)),
                fmt::format("attach a project that can use the card, or take the <exclude_gpu> "
                            "out of {} and run {}",
                            cc_config_path(idle.input), reread_command(idle.input))};
        }
        const std::string_view lacking =
            access.obstacle == plan::Obstacle::no_opencl ? "OpenCL" : "CUDA";
        return IdleCause{fmt::format("{} needs {}, which BOINC did not find for the card",
                                     app_of(idle, version), lacking),
                         fmt::format("install the card's {} driver, and restart BOINC", lacking),
                         Severity::warning};
    }
    return std::nullopt;
}

std::optional<IdleCause> why_task_waits(const IdleCard& idle, const Task& task,
                                        const client::ActiveTask* active) {
    const DoctorInput& input = idle.input;
    const AppVersion& version = idle.project.versions[task.version];
    const Resources& needs = idle.project.resources_of(task);
    if (idle.project.suspended) return suspended_project(idle);
    if (auto cause = why_app_cannot_use_card(idle, version, needs)) return cause;
    if (task.suspended) return suspended_task(idle, task);
    if (input.live->status.network_is_suspended &&
        (!task.is_downloaded || idle.project_supply.apps_needing_network.contains(version.app))) {
        return suspended_network(input);
    }
    if (!task.is_downloaded && input.now - task.received > longest_download) {
        return stuck_transfers(input, idle.project.name + "'s tasks have not finished downloading");
    }
    if (active != nullptr && active->is_postponed) {
        return IdleCause{app_of(idle, version) + " has postponed its tasks",
                         boinccmd(input, "--get_messages") + " shows the app's reason",
                         Severity::warning};
    }
    if (auto cause = why_too_few_cards_are_free(idle, version, needs)) return cause;
    if (auto cause = why_too_many_run(idle, version)) return cause;
    if (auto cause = why_no_cpu_is_left(idle, version, needs)) return cause;
    return why_no_memory_is_left(idle, task, active);
}

}  // namespace retime::doctor
