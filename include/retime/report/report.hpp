// Everything that a run has to say, filled in as it goes so that a failure still has a report.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "retime/model/compatibility.hpp"
#include "retime/model/error.hpp"
#include "retime/model/event.hpp"
#include "retime/model/plan.hpp"
#include "retime/model/run.hpp"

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
    bool was_tried = false;  // by a probe that gave no speed to keep
};

// What earlier runs have done.
struct RestartStats {
    std::size_t restarts = 0;
    std::optional<WallTime> last_success;  // of a fix, or of a pass of the watcher
    std::size_t tasks_saved = 0;
};

// Whether something looks after the client, and could rescue its tasks.
struct Protection {
    std::string reason;    // in a few words, why the host is not protected; empty if it is
    std::string remedy;    // empty where a finding has it
    bool is_known = true;  // false without the right to read our records
    bool watcher_running = false;
    bool watcher_is_starting = false;    // it has yet to finish its first check
    std::optional<Seconds> schedule;     // the --horizon of a fix that runs regularly instead
    std::optional<Seconds> since_check;  // by either

    bool is_protected() const { return reason.empty(); }
};

// Why the watcher is putting a restart off, and what it holds back meanwhile.
struct Wait {
    std::string reason;
    bool is_withheld = false;  // an abort is coming, and no moment before it is worth a restart
    std::size_t tasks_held = 0;
    std::vector<std::string> cards_held;
};

enum class RuleAction { propose, add, remove };

// What a plan does to the tasks of one app version, shown by the one with the shortest limit.
struct TimeChange {
    std::string project_name;
    std::string version;
    std::size_t tasks = 0;
    Seconds old_limit{};
    Seconds new_limit{};
    Seconds old_estimate{};
    Seconds new_estimate{};
};

struct SetupStep {
    std::string text;
    bool is_planned = false;  // a dry run would have done something here
};

struct RuleLine {
    ExcludeGpu rule;
    std::string text;
    RuleAction action = RuleAction::propose;
};

// Each outranks those before it.
enum class SettingSource { built_in, file, variable, option };

using SettingValue = std::variant<std::monostate, bool, double, std::string>;

// A setting's value and where it came from, as `config` shows it.
struct ShownSetting {
    std::string key;
    std::string project;  // empty for the host's own
    SettingValue value;
    SettingSource source = SettingSource::built_in;
    std::string origin;  // the option, the variable, or the file and line
};

// An <exclude_gpu> that the client applies.
struct RuleInForce {
    std::string project;
    std::string project_name;
    Exclusion rule;
    bool is_ours = false;
    std::string reason;  // if we added it
};

struct ShownProject {
    std::string name;
    std::string url;
    std::string section;  // the heading of the settings that apply to it, if it has its own
};

// One of the clients that `split` makes of a host.
struct Part {
    std::string data_dir;
    int port = 0;
    std::vector<Card> cards;
    int tasks_per_card = 0;  // 0 where that is left to the projects and the user
};

struct Report {
    std::string command;
    std::string data_dir;
    bool client_was_running = false;
    bool dry_run = false;
    bool verbose = false;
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
    std::optional<std::vector<ShownProject>> projects;  // from config, if BOINC's can be read
    std::vector<TimeChange> times;                      // only for text
    std::vector<SetupStep> steps;
    CompatTable compat;
    std::vector<RuleLine> rules;
    std::vector<RuleInForce> rules_in_force;  // from doctor
    std::vector<Part> parts;                  // the main client first
    bool has_steps_left = false;              // of split or join
    std::optional<Error> error;
    std::optional<Protection> protection;  // from status
    std::vector<Event> events;             // from log, oldest first

    // What a run's own events are made from.
    bool edited = false;  // the state file, which a new rule is not
    Seconds discarded{};  // over all tasks, by the restart
    Seconds at_stake{};   // what aborts would have lost
    std::optional<Wait> wait;
    std::vector<SavedTask> saved;

    Findings all_findings() const;

    // Whether a live watcher will see to the tasks at risk.
    bool is_in_hand() const;
    bool would_change() const;
};

std::string to_json(const Report& report);
std::string to_json_line(const Event& event, const std::string& host);

// For standard output, and for standard error.
std::string to_text(const Report& report);
std::string error_text(const Error& error);

// Either of those, with a terminal's colours on the words that say how things stand.
std::string coloured(std::string_view text);

// Run times against their limits: a row for each card under each app, on a logarithmic axis.
std::string to_svg(const std::vector<RunGroup>& groups, const std::string& host);

// For `--all`. The summary has changed if any client has, and has the worst error, and all of
// their changes, risks and findings. Its JSON has each client's own document under `clients`.
Report summary_of(std::span<const Report> reports);

// What `status` and `setup` show of a split host: one page, with one verdict. Nothing for any other
// command, for clients that are not parts of one host, or if one of them could not be read.
std::optional<Report> as_one_host(std::span<const Report> reports);
std::string clients_json(std::span<const Report> reports);
std::string client_heading(const Report& report);

}  // namespace retime::report
