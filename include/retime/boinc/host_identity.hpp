// How a project's server tells one client from another, and the state file of a client that must
// never be taken for the one that it was made from.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace retime::boinc {

struct HostIdentity {
    std::string cpid;
    std::string domain_name;
    int cpus = 1;
    std::map<std::string, int> host_ids;  // by URL, of the projects that have given one
};

// From a state file, or a get_state reply.
HostIdentity identity_in(std::string_view state);

// The projects that the user has set so, by URL.
struct ProjectSwitches {
    std::set<std::string> no_new_tasks;
    std::set<std::string> suspended;
};

// Which of the main client's projects a new client gets, and the processors that it must not ask
// them for: "CPU", and any card that no option can hide from it.
struct ProjectsToCopy {
    std::set<std::string> urls;
    std::vector<std::string> no_work_for;
    ProjectSwitches switches;
};

// It starts offline, with the main client's benchmarks, run modes and proxy. It has no project yet.
std::string new_state_file(std::string_view main_state, std::string_view cpid);

// `state` with those of the projects that it lacks. They have the user's switches, but no host id
// and no task. They go at the end, so every offset into `state` stays true.
std::string with_projects(std::string_view state, std::string_view main_state,
                          const ProjectsToCopy& projects);

// The files that an app_info.xml describes.
std::set<std::string> files_in_app_info(std::string_view app_info);

}  // namespace retime::boinc
