#include "retime/boinc/app_info.hpp"

#include <algorithm>
#include <set>

#include "well_formed.hpp"

namespace retime::boinc {

AppInfo parse_app_info(std::string_view text,
                       const std::function<bool(const std::string&)>& file_exists) {
    AppInfo info;
    std::set<std::string> apps;
    std::set<std::string> files;
    Scanner scanner{text};
    while (scanner.next() && !scanner.at("/app_info")) {
        if (scanner.at("app")) {
            apps.insert(info.apps.emplace_back(read_app(scanner)).name);
        } else if (scanner.at("file_info") || scanner.at("file")) {
            // The client refuses one with a URL, which people get by pasting from the state file.
            std::string name, url;
            scanner.children([&] {
                return scanner.read("name", name) || scanner.read("url", url) ||
                       scanner.read("download_url", url) || scanner.read("upload_url", url);
            });
            if (url.empty() && file_exists(name)) files.insert(std::move(name));
        } else if (scanner.at("app_version")) {
            AppVersion version = read_app_version(scanner);
            const bool complete = scanner.at("/app_version") && apps.contains(version.app) &&
                                  std::ranges::all_of(version.files, [&](const auto& name) {
                                      return files.contains(name);
                                  });
            if (complete) info.versions.push_back(std::move(version));
        }
    }
    info.problem = first_problem(scanner, text);
    return info;
}

}  // namespace retime::boinc
