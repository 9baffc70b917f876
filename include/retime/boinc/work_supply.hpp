// What the state file says of why a task cannot start, and of why the client gets no more. Only an
// idle card calls for it, so it is read apart from the rest.
#pragma once

#include "retime/boinc/data_dir_files.hpp"

namespace retime::boinc {

struct Backoff {
    WallTime until{};
    Seconds interval{};  // it starts at ten minutes, and doubles with each reply without tasks
};

struct ProjectSupply {
    std::set<Vendor> off_in_preferences;
    std::set<Vendor> off_in_account_manager;
    std::set<Vendor> without_apps;
    std::map<Vendor, Backoff> backoffs;
    WallTime no_requests_until{};
    int failed_requests = 0;
    int uploading = 0;  // tasks
    std::set<std::string> apps_needing_network;
    std::map<std::string, double> memory_bounds;  // in bytes, by workunit
};

struct WorkSupply {
    int cpus = 0;  // as cc_config.xml has it, if it has <ncpus>
    double memory = 0;
    std::map<std::string, ProjectSupply> projects;  // by URL
};

WorkSupply parse_work_supply(std::string_view state);

}  // namespace retime::boinc
