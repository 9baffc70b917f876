#include "discards.hpp"

#include <fmt/core.h>

#include "retime/boinc/names.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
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
        for (const Task& task : project.tasks) {
            if (!contains(project.versions[task.version].plan_class, technology)) continue;
            files.would_discard.push_back(fmt::format("{} of {}, as cc_config.xml has dont_use_{}",
                                                      task.name, project.name, technology));
        }
    }
}

}  // namespace retime::boinc
