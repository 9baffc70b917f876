// Why tasks fail or never start, and why cards idle. Facts in, findings out: there is no I/O here.
#pragma once

#include "retime/doctor/visible_gpus.hpp"
#include "retime/model/compatibility.hpp"
#include "retime/plan/planner.hpp"

namespace retime::doctor {

struct DoctorInput {
    const boinc::DataDirFiles& files;
    CompatTable compat;                  // from cuda_compat::read_compat_table
    std::map<TaskId, TaskEnd> reported;  // tasks that have left the queue
    Speeds speeds;
    EditHistory edit_history;
    plan::Policy policy;
    WallTime now;
    bool client_is_running = false;

    // Left empty, no card is reported as unseen.
    ShellGpus shell;
    ClientGpus client;

    const Host& host() const { return files.host; }
};

struct Diagnosis {
    Plan plan;  // without its edits
    CompatTable compat;
    Findings findings;              // beside the plan's own, and those of reading the files
    std::vector<ExcludeGpu> rules;  // that the remedies propose
};

Diagnosis diagnose(const DoctorInput& input);

}  // namespace retime::doctor
