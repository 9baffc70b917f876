// Why tasks fail or never start, and why cards idle. Nothing here changes anything.
#pragma once

#include <set>

#include "retime/boinc/data_dir_files.hpp"
#include "retime/model/installation.hpp"
#include "retime/plan/planner.hpp"

namespace retime::doctor {

// All that is known of a host.
struct Case {
    const boinc::DataDirFiles& files;
    Installations installations;
    std::map<TaskId, TaskEnd> reported;  // tasks that have left the queue
    Speeds speeds;
    EditHistory edit_history;
    plan::Policy policy;
    WallTime now;
    std::set<Vendor> awaiting_restart;

    const Host& host() const { return files.host; }
};

struct Diagnosis {
    Findings findings;
    std::vector<ExcludeGpu> rules;  // that its remedies propose
};

// Of a running client: the vendors of which it uses fewer cards than cc_config.xml now gives it.
std::set<Vendor> vendors_awaiting_restart(const boinc::DataDirFiles& files);

// What make_plan and the readers do not find by themselves.
Diagnosis diagnose(const Case& facts);

// For each card-unused finding, in the order of the cards: what use_all_gpus would do, against the
// plan as things stand.
Findings explain_unused_cards(const Case& facts, const Plan& present,
                              const std::vector<CardFit>& fits);

}  // namespace retime::doctor
