#include "retime/boinc/host_identity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "retime/boinc/names.hpp"
#include "retime/boinc/scanner.hpp"

namespace retime::boinc {
namespace {

// Only what is listed is ever copied: a hostid or a CPID would give the new client the old record.
constexpr std::string_view benchmarks[] = {"p_fpops", "p_iops", "p_membw", "p_calculated"};
constexpr std::string_view host_settings[] = {"platform_name",
                                              "core_client_major_version",
                                              "core_client_minor_version",
                                              "core_client_release",
                                              "user_run_request",
                                              "user_gpu_request",
                                              "language",
                                              "proxy_info",
                                              "host_venue"};
constexpr std::string_view project_settings[] = {
    "master_url",       "project_name", "scheduler_url", "code_sign_key",
    "detach_when_done", "dont_use_dcf", "host_venue"};

// Adds the current element to `copy` if it is one of these.
bool copy_element(Scanner& scanner, std::string_view text, std::span<const std::string_view> tags,
                  std::string& copy) {
    const std::size_t start = scanner.token_start();
    for (const std::string_view tag : tags) {
        if (scanner.at(tag)) {
            scanner.read_raw(fmt::format("</{}>", tag));
        } else if (!scanner.at(fmt::format("{}/", tag))) {
            continue;
        }
        (copy += text.substr(start, scanner.token_end() - start)) += '\n';
        return true;
    }
    return false;
}

// Offers `read_child` each child of <client_state>.
template <class Reader>
void read_state_parts(std::string_view state, const Reader& read_child) {
    Scanner scanner{state};
    while (scanner.next() && !scanner.at("client_state")) {
    }
    scanner.children([&] { return read_child(scanner); });
}

struct ProjectSettings {
    std::string url;
    int host_id = 0;
    std::string elements;
};

std::vector<ProjectSettings> project_settings_in(std::string_view state) {
    std::vector<ProjectSettings> projects;
    read_state_parts(state, [&](Scanner& scanner) {
        if (!scanner.at("project")) return false;
        ProjectSettings& project = projects.emplace_back();
        scanner.children([&] {
            if (scanner.at("gui_urls")) {  // a server's own HTML, in RPC replies
                scanner.read_raw("</gui_urls>");
                return true;
            }
            return scanner.read("hostid", project.host_id) ||
                   copy_element(scanner, state, project_settings, project.elements);
        });
        for (Scanner copy{project.elements};
             copy.next() && !copy.read("master_url", project.url);) {
        }
        return true;
    });
    return projects;
}

}  // namespace

HostIdentity identity_in(std::string_view state) {
    HostIdentity identity;
    read_state_parts(state, [&](Scanner& scanner) {
        if (!scanner.at("host_info")) return false;
        scanner.descendants([&] {
            return scanner.read("host_cpid", identity.cpid) ||
                   scanner.read("domain_name", identity.domain_name) ||
                   scanner.read("p_ncpus", identity.cpus);
        });
        return true;
    });
    identity.cpus = std::max(identity.cpus, 1);
    for (const ProjectSettings& project : project_settings_in(state)) {
        if (project.host_id != 0) identity.host_ids[project.url] = project.host_id;
    }
    return identity;
}

std::string new_state_file(std::string_view main_state, std::string_view cpid) {
    std::string host_info;
    std::string settings;
    read_state_parts(main_state, [&](Scanner& scanner) {
        if (!scanner.at("host_info")) {
            return copy_element(scanner, main_state, host_settings, settings);
        }
        scanner.descendants([&] { copy_element(scanner, main_state, benchmarks, host_info); });
        return true;
    });
    return fmt::format(
        "<client_state>\n<host_info>\n<host_cpid>{}</host_cpid>\n{}</host_info>\n{}"
        "<user_network_request>3</user_network_request>\n</client_state>\n",
        cpid, host_info, settings);
}

std::string with_projects(std::string_view state, std::string_view main_state,
                          const ProjectsToCopy& projects) {
    std::set<std::string> present;
    for (const ProjectSettings& project : project_settings_in(state)) {
        present.insert(comparable_url(project.url));
    }
    std::string records;
    for (const ProjectSettings& project : project_settings_in(main_state)) {
        if (!projects.urls.contains(project.url) || present.contains(comparable_url(project.url))) {
            continue;
        }
        records += "<project>\n" + project.elements;
        const auto& [no_new_tasks, suspended] = projects.switches;
        if (no_new_tasks.contains(project.url)) records += "<dont_request_more_work/>\n";
        if (suspended.contains(project.url)) records += "<suspended_via_gui/>\n";
        for (const std::string& processor : projects.no_work_for) {
            records += fmt::format("<no_rsc_ams>{}</no_rsc_ams>\n", escaped(processor));
        }
        records += "</project>\n";
    }
    return std::string{state}.insert(state.rfind("</client_state>"), records);
}

std::set<std::string> files_in_app_info(std::string_view app_info) {
    std::set<std::string> names;
    for (Scanner scanner{app_info, Scanner::Stray::is_ignored}; scanner.next();) {
        if (!scanner.at("file_info") && !scanner.at("file")) continue;
        std::string name;
        scanner.descendants([&] { scanner.read("name", name); });
        if (!name.empty()) names.insert(std::move(name));
    }
    return names;
}

}  // namespace retime::boinc
