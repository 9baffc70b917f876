#include "discards.hpp"

#include <fmt/core.h>

#include "retime/boinc/names.hpp"
#include "retime/model/error.hpp"
#include "retime/os/identity.hpp"

namespace retime::boinc {
namespace {

bool has_usable_account(const os::Path& folder, const Project& project) {
    std::optional<os::File> file;
    try {
        file = os::read_file(folder / fmt::format("account_{}.xml", file_stem(project.url)),
                             largest_other_file);
    } catch (const Error& error) {
        if (error.failure() != Failure::permission) throw;
        // What we may not read, the client still may, unless we are its user.
        return !os::acts_as_owner_of(folder);
    }
    if (!file) return false;
    std::string url;
    for (Scanner scanner{file->text}; scanner.next();) {
        if (scanner.at("/account")) return comparable_url(url) == comparable_url(project.url);
        scanner.read("master_url", url);
    }
    return false;
}

// Older clients apply dont_use_vbox and the like only to the versions in an app_info.xml.
bool drops_tasks_for(std::string_view technology, const Project& project,
                     const ClientVersion& client) {
    if (client == ClientVersion{}) return true;
    if (technology == "podman") return client > ClientVersion{8, 2, 15};
    if (!project.has_app_info) return client >= ClientVersion{8, 2, 9};
    return technology != "docker" || client >= ClientVersion{8, 2, 0};
}

}  // namespace

void list_discards(DataDirFiles& files, const Project& project) {
    if (project.tasks.empty()) return;
    const auto discard_all = [&](std::string_view why) {
        files.would_discard.push_back(fmt::format("all tasks of {}, as {}", project.name, why));
    };
    if (!has_usable_account(files.folder, project)) {
        discard_all("its account file is missing or damaged");
    }
    if (project.had_app_info && !project.has_app_info) discard_all("its app_info.xml has gone");

    for (const std::string& technology : files.config.forbidden) {
        if (!drops_tasks_for(technology, project, files.host.client_version)) continue;
        for (const Task& task : project.tasks) {
            if (!uses_technology(project.versions[task.version], technology)) continue;
            files.would_discard.push_back(fmt::format("{} of {}, as cc_config.xml has dont_use_{}",
                                                      task.name, project.name, technology));
        }
    }
}

}  // namespace retime::boinc
