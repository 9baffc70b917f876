// The commands. Each fills in the report, and throws an Error if it fails or defers.
#pragma once

#include <map>
#include <set>

#include "retime/client/service.hpp"
#include "retime/plan/move.hpp"
#include "retime/plan/planner.hpp"
#include "retime/report/report.hpp"

namespace retime::commands {

enum class Format { text, prometheus, nagios, classad };

struct MoveOptions {
    plan::MoveRequest request;
    bool confirmed = false;
};

// What the one probe of `--all` leaves for a client, which then measures no card by itself.
struct SharedProbe {
    std::map<std::string, Speed> speeds;  // by fingerprint
    bool has_other_devices = false;       // whether this client reports those that BOINC cannot use
};

struct Options {
    std::optional<os::Path> data_dir;
    bool all = false;
    std::optional<SharedProbe> shared_probe;
    bool json = false;
    Format format = Format::text;
    bool quiet = false;
    bool dry_run = false;
    bool force = false;
    bool detailed_exit_code = false;
    std::map<CardId, Flops> given_speeds;
    std::set<CardId> configured_cards;  // whose given speed is not from the command line
    plan::Policy policy;
    Seconds max_loss{120};
    Seconds wait{600};
    std::optional<Seconds> horizon;
    os::Path svg_file;
    bool allow_card_change = false;
    client::ServiceCommands supervisor;
    bool include_cpu = false;
    os::Path probe_folder;
    Seconds probe_timeout{30};
    bool apply = false;
    MoveOptions move;
};

void status(const Options& options, report::Report& report);
void probe(const Options& options, report::Report& report);
void fix(const Options& options, report::Report& report);
void undo(const Options& options, report::Report& report);
void history(const Options& options, report::Report& report);
void doctor(const Options& options, report::Report& report);
void move(const Options& options, report::Report& report);

// Returns when it is sent a signal.
void watch(const Options& options, report::Report& report);

using Command = void (*)(const Options&, report::Report&);

// Gives a report for each client on this host, each begun as a copy of `blank`. One client's
// failure is in its own report, and does not stop the rest.
std::vector<report::Report> for_every_client(Command command, const Options& options,
                                             const report::Report& blank);

}  // namespace retime::commands
