// The commands, each for one client. None throws: a failure is in the report, beside all that was
// known by then.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "retime/client/launcher.hpp"
#include "retime/model/event.hpp"
#include "retime/plan/move.hpp"
#include "retime/plan/planner.hpp"
#include "retime/plan/split.hpp"
#include "retime/probe/gpu_speeds.hpp"
#include "retime/report/report.hpp"

namespace retime::commands {

// Which clients a run is for.
struct ClientOptions {
    std::optional<os::Path> data_dir;
    bool all = false;
    client::ServiceCommands commands;
};

enum class Format { text, prometheus, nagios, classad };

struct OutputOptions {
    bool json = false;
    Format format = Format::text;
    bool quiet = false;
    bool verbose = false;
    bool detailed_exit_code = false;
};

struct SpeedOptions {
    std::map<CardId, Flops> given;
    std::set<CardId> configured;  // those of `given` that are not from the command line
    os::Path probe_dir;
    Seconds probe_timeout{30};
    bool include_cpu = false;
    bool lists_other_devices = true;  // those that BOINC cannot use; one client of several does
};

struct RestartOptions {
    bool force = false;
    std::optional<Seconds> horizon;
    Seconds wait{600};
    bool allow_card_change = false;
};

struct MoveOptions {
    plan::MoveRequest request;
    bool confirmed = false;
};

// With neither, undo does both.
struct UndoOptions {
    bool limits = false;
    bool rules = false;
};

struct SplitOptions {
    plan::SplitRequest request;
    bool confirmed = false;  // join too
};

struct Options {
    ClientOptions clients;
    OutputOptions output;
    SpeedOptions speeds;
    RestartOptions restart;
    plan::Policy policy;
    bool dry_run = false;
    bool needs_all_the_facts = false;  // refuses a user who may read only some of the folder
    bool matches_settings = true;      // unless that is done for several clients together

    std::string notify_command;

    os::Path svg_file;            // history
    std::string history_project;  // its URL or name; empty for all
    bool apply = false;           // doctor and watch
    MoveOptions move;
    UndoOptions undo;
    SplitOptions split;
};

// All that a command can reach outside itself, but for the lock and our records in the client's
// data folder. Tests fill it with fakes.
struct Context {
    client::Client& client;
    probe::Prober& prober;
    os::Clock& clock;
    Events& events;

    // Where other clients use the cards too, a command measures none, and goes by `measured`.
    std::function<bool()> shares_its_cards = [] { return false; };
    probe::FoundSpeeds measured = {};

    // Whether a watcher is being ended only because `split` or `join` has changed the clients.
    std::function<bool()> is_handing_over = [] { return false; };

    client::Launcher& launcher = client::system_launcher();
};

report::Report status(const Context& context, const Options& options);
report::Report probe(const Context& context, const Options& options);
report::Report fix(const Context& context, const Options& options);
report::Report undo(const Context& context, const Options& options);
report::Report history(const Context& context, const Options& options);
report::Report log(const Context& context, const Options& options);
report::Report doctor(const Context& context, const Options& options);
report::Report move(const Context& context, const Options& options);

// For `config`: only the report's `projects`, from the files alone.
report::Report list_projects(const Context& context, const Options& options);

using Command = report::Report (*)(const Context&, const Options&);

// For `history --svg`.
void write_chart(const std::vector<RunGroup>& groups, const Options& options);

// On a host without BOINC: its cards, measured or only listed.
report::Report describe_gpus(probe::Prober& prober, os::Clock& clock, Events& events,
                             const Options& options, bool measures);

}  // namespace retime::commands
