#include <fmt/core.h>

#include <algorithm>
#include <memory_resource>
#include <unordered_map>

#include "retime/boinc/state_file.hpp"

namespace retime::boinc {
namespace {

// The client's guess where no figure is given: a GPU counts as ten CPUs.
void supply_flops(Resources& resources, Flops cpu_speed) {
    if (resources.flops.present()) return;
    const double cpus = resources.cpus > 0 ? resources.cpus : 1;
    resources.flops.value = std::max(Flops{1}, cpu_speed * (cpus + 10 * resources.gpus));
}

bool has_time_limit(const AppVersion& version, const ProjectRecord& record,
                    const ClientVersion& client) {
    if (record.non_cpu_intensive) return false;
    const auto app = std::ranges::find(record.apps, version.app, &AppRecord::name);
    if (app == record.apps.end()) return true;
    return !app->non_cpu_intensive && !(app->sporadic && client >= first_with_sporadic_apps);
}

std::optional<std::size_t> find_version(const Project& project, const std::string& app,
                                        const ResultRecord& result) {
    std::optional<std::size_t> latest;
    for (std::size_t i = 0; i < project.versions.size(); ++i) {
        const AppVersion& version = project.versions[i];
        if (version.app != app || version.plan_class != result.plan_class) continue;
        if (version.number == result.version && version.platform == result.platform) return i;
        if (!latest || version.number > project.versions[*latest].number) latest = i;
    }
    // A result from before platforms were recorded gets the latest version.
    return result.platform.empty() ? latest : std::nullopt;
}

}  // namespace

Project link_tasks(ProjectRecord record, const StateRecord& state,
                   std::vector<std::string>& would_discard) {
    Project& project = record.project;
    for (AppVersion& version : project.versions) {
        if (version.platform.empty()) version.platform = state.platform;
        supply_flops(version.resources, state.cpu_speed);
        version.has_time_limit = has_time_limit(version, record, state.client_version);
    }
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<std::string_view, std::size_t> workunits(project.workunits.size(),
                                                                     &memory);
    for (std::size_t i = 0; i < project.workunits.size(); ++i) {
        Workunit& workunit = project.workunits[i];
        workunits.emplace(workunit.name, i);
        if (workunit.own_resources) supply_flops(*workunit.own_resources, state.cpu_speed);
    }

    project.tasks.reserve(record.results.size());
    for (ResultRecord& result : record.results) {
        const auto workunit = workunits.find(result.workunit);
        const auto version =
            workunit == workunits.end()
                ? std::nullopt
                : find_version(project, project.workunits[workunit->second].app, result);
        if (!version) {
            would_discard.push_back(
                fmt::format("{} of {}, as {}", result.task.name, project.name,
                            workunit == workunits.end() ? "its workunit is missing"
                            : project.has_app_info ? "app_info.xml has no usable version for it"
                                                   : "its app version is missing"));
            continue;
        }
        result.task.workunit = workunit->second;
        result.task.version = *version;
        project.tasks.push_back(std::move(result.task));
    }
    return std::move(project);
}

}  // namespace retime::boinc
