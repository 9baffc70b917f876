#include "retime/boinc/work_supply.hpp"

#include "retime/boinc/names.hpp"

namespace retime::boinc {
namespace {

bool read_vendor(Scanner& scanner, std::string_view tag, std::set<Vendor>& vendors) {
    std::string type;
    if (!scanner.read(tag, type)) return false;
    if (const auto vendor = vendor_of_type(type)) vendors.insert(*vendor);
    return true;
}

bool read_backoff(Scanner& scanner, std::map<Vendor, Backoff>& backoffs) {
    const bool is_time = scanner.at("rsc_backoff_time");
    if (!is_time && !scanner.at("rsc_backoff_interval")) return false;
    std::string type;
    Seconds value{};
    scanner.children([&] { return scanner.read("name", type) || scanner.read("value", value); });
    if (const auto vendor = vendor_of_type(type); vendor && is_time) {
        backoffs[*vendor].until = WallTime{value};
    } else if (vendor) {
        backoffs[*vendor].interval = value;
    }
    return true;
}

ProjectSupply& read_project_supply(Scanner& scanner, WorkSupply& supply) {
    ProjectSupply project;
    std::string url;
    Seconds next_request{};
    scanner.children([&] {
        return scanner.read("master_url", url) || scanner.read("min_rpc_time", next_request) ||
               scanner.read("nrpc_failures", project.failed_requests) ||
               read_vendor(scanner, "no_rsc_pref", project.off_in_preferences) ||
               read_vendor(scanner, "no_rsc_ams", project.off_in_account_manager) ||
               read_vendor(scanner, "no_rsc_apps", project.without_apps) ||
               read_backoff(scanner, project.backoffs);
    });
    project.no_requests_until = WallTime{next_request};
    return supply.projects[url] = std::move(project);
}

// These are siblings in the file, and belong to the project before them.
bool read_supply_part(Scanner& scanner, ProjectSupply& project) {
    constexpr int files_uploading = 4;
    std::string name;
    if (scanner.at("workunit")) {
        double bound = 0;
        scanner.children([&] {
            return scanner.read("name", name) || scanner.read("rsc_memory_bound", bound) ||
                   scanner.skip_text("command_line");
        });
        project.memory_bounds[name] = bound;
    } else if (scanner.at("result")) {
        int state = 0;
        scanner.children(
            [&] { return scanner.read("state", state) || scanner.skip_text("stderr_out"); });
        if (state == files_uploading) ++project.uploading;
    } else if (scanner.at("app_version")) {
        bool needs_network = false;
        scanner.children([&] {
            return scanner.read("app_name", name) || scanner.read("needs_network", needs_network) ||
                   scanner.skip_text("cmdline");
        });
        if (needs_network) project.apps_needing_network.insert(name);
    } else {
        return false;
    }
    return true;
}

}  // namespace

WorkSupply parse_work_supply(std::string_view state) {
    WorkSupply supply;
    ProjectSupply* project = nullptr;
    Scanner scanner{state};
    while (scanner.next() && !scanner.at("client_state")) {
    }
    scanner.children([&] {
        if (scanner.at("host_info")) {
            scanner.descendants([&] {
                return scanner.read("p_ncpus", supply.cpus) ||
                       scanner.read("m_nbytes", supply.memory);
            });
        } else if (scanner.at("project")) {
            project = &read_project_supply(scanner, supply);
        } else {
            return project != nullptr && read_supply_part(scanner, *project);
        }
        return true;
    });
    return supply;
}

}  // namespace retime::boinc
