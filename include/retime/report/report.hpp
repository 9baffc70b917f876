// Everything that a run has to say, filled in as it goes so that a failure still has a report.
#pragma once

#include <optional>

#include "retime/model/compatibility.hpp"
#include "retime/model/error.hpp"
#include "retime/model/plan.hpp"
#include "retime/report/settings.hpp"

namespace retime::report {

// The names that other tools have for a card.
struct Identity {
    std::string pci;
    std::string uuid;
    std::optional<int> cuda_ordinal;
    std::optional<int> smi_index;
    std::optional<int> opencl_index;
};

struct Device {
    std::string id;
    std::string name;
    std::optional<CardUse> use;  // none where there is no client to use it
    std::optional<Speed> speed;
    std::string failure;  // why it has no speed
    Identity identity;
};

// What earlier runs have done.
struct RestartStats {
    std::size_t restarts = 0;
    std::optional<WallTime> last_success;  // of a fix, or of a pass of the watcher
};

enum class RuleAction { propose, add, remove };

struct RuleLine {
    ExcludeGpu rule;
    std::string text;
    RuleAction action = RuleAction::propose;
};

struct Report {
    std::string command;
    std::string data_dir;
    bool client_was_running = false;
    bool dry_run = false;
    bool changed = false;
    bool restarted = false;
    double min_headroom = 0;
    std::vector<Device> devices;
    Plan plan;          // its changes are those made, or that a dry run would make
    Findings findings;  // about the host and the run; the plan has its own
    std::optional<Seconds> next_run_within;
    std::vector<RunGroup> history;
    std::optional<RestartStats> restart_stats;  // from status, if it may read our records
    std::vector<ShownSetting> settings;
    CompatTable fits;
    std::vector<RuleLine> rules;
    std::optional<Error> error;

    Findings all_findings() const;
    bool would_change() const;
};

std::string to_json(const Report& report);

// For standard output, and for standard error.
std::string to_text(const Report& report);
std::string error_text(const Error& error);

}  // namespace retime::report
