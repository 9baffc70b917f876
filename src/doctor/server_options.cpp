// Options of a server's plan classes that have strayed into app_config.xml.
#include <fmt/core.h>

#include <set>

#include "checks.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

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

void check_app_config(const Case& facts, const Project& project, Findings& findings) {
    const auto file =
        os::read_file(boinc::project_folder(facts.files.folder, project) / "app_config.xml",
                      boinc::largest_other_file);
    if (!file) return;
    std::set<std::string_view> seen;
    std::vector<std::string> names;
    std::vector<std::string> evidence;
    // Tag by tag, so that a file which the client rejects for some other fault is searched too.
    for (boinc::Scanner scanner{file->text}; scanner.next();) {
        for (const std::string_view option : server_options) {
            if (!scanner.at(option) || !seen.insert(option).second) continue;
            names.emplace_back(option);
            evidence.push_back(fmt::format("{}, line {}: <{}>", file->path.native(),
                                           boinc::line_at(file->text, scanner.token_start()),
                                           option));
        }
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

}  // namespace retime::doctor
