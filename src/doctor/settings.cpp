// A project's settings that do not work as they are meant to.
#include <fmt/core.h>

#include "checks.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

// A server's plan classes have these, and people copy them into app_config.xml.
constexpr std::string_view server_options[] = {"cpu_feature",
                                               "cpu_frac",
                                               "cpu_model_regex",
                                               "cpu_vendor_regex",
                                               "double_precision_fp",
                                               "gpu_peak_flops_scale",
                                               "gpu_ram_used_mb",
                                               "gpu_type",
                                               "gpu_type_regex",
                                               "gpu_utilization_tag",
                                               "host_summary_regex",
                                               "max_cuda_version",
                                               "max_driver_version",
                                               "max_gpu_peak_flops",
                                               "max_nvidia_compcap",
                                               "max_opencl_version",
                                               "max_threads",
                                               "min_cuda_version",
                                               "min_driver_version",
                                               "min_gpu_peak_flops",
                                               "min_gpu_ram_mb",
                                               "min_ncpus",
                                               "min_nvidia_compcap",
                                               "min_opencl_version",
                                               "os_regex",
                                               "projected_flops_scale"};

}  // namespace

bool is_server_option(std::string_view tag) {
    return std::ranges::count(server_options, tag) > 0;
}

void check_server_options(const DoctorInput& input, const Project& project, Findings& findings) {
    const auto config = input.files.app_configs.find(project.url);
    if (config == input.files.app_configs.end()) return;
    const os::Path& path = config->second.path;
    std::vector<std::string> names;
    std::vector<std::string> evidence;
    for (const auto& [name, line] : boinc::tags_in(config->second.text)) {
        if (!is_server_option(name)) continue;
        names.push_back(name);
        evidence.push_back(fmt::format("{}, line {}: <{}>", path.native(), line, name));
    }
    if (names.empty()) return;
    findings.push_back(
        {FindingCode::server_only_option, Severity::warning,
         fmt::format("{}: the client ignores {} in app_config.xml, as only a server reads {}",
                     project.name, listed(names), names.size() == 1 ? "it" : "them"),
         "take them out: app_config.xml cannot choose the version that the server sends. Keep an "
         "app off a card with exclude_gpu, or change waiting tasks' version with boinc-retime move",
         std::move(evidence)});
}

void check_dcf(const Project& project, Findings& findings) {
    constexpr double lowest = 0.02;
    constexpr double highest = 80;
    const double dcf = project.dcf.value;
    if (!project.uses_dcf || (dcf >= lowest && dcf <= highest)) return;
    const bool has_gpu_work = std::ranges::any_of(project.tasks, [&](const Task& task) {
        return !task.finished && project.resources_of(task).vendor;
    });
    findings.push_back(
        {FindingCode::dcf_stops_work_fetch,
         Severity::warning,
         fmt::format("{}: the client has stopped filling its queue, and asks for a second of work "
                     "at a time",
                     project.name),
         has_gpu_work ? "boinc-retime fix --force sets it right"
                      : "run boinc-retime fix --force once the project has a GPU task, or reset "
                        "the project while it has no tasks",
         {fmt::format("the duration correction factor is {:g}, outside {:g} to {:g}", dcf, lowest,
                      highest)}});
}

}  // namespace retime::doctor
