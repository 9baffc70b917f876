// What a run tells of as it goes, before it has a result.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "retime/model/error.hpp"
#include "retime/model/finding.hpp"
#include "retime/model/units.hpp"

namespace retime {

enum class EventKind {
    step,     // what is being done right now; out of date at the next event
    waiting,  // what a long wait is for
    status,   // the watcher or the client has come or gone
    finding,
    restart,  // made, or in a dry run due
    failure,
    cleared,  // a finding or a failure is over
    edit,     // of a stopped client's files
    rule,     // added to cc_config.xml, or taken out
    saved,    // a task has finished after the limit that it came with
};

inline constexpr std::array event_names{"step",    "waiting", "status", "finding", "restart",
                                        "failure", "cleared", "edit",   "rule",    "saved"};

constexpr std::string_view to_string(EventKind kind) {
    return event_names.at(static_cast<std::size_t>(kind));
}

struct Event {
    EventKind kind = EventKind::step;
    std::string message;
    std::string data_dir;        // where several clients share one output
    std::optional<Error> error;  // of a failure

    Severity severity = Severity::info;
    std::string code;  // of a finding
    std::string remedy;
    WallTime time{};  // once it is logged
};

// What has been told and is still so, each under a key that stays while its figures move.
using StandingEvents = std::map<std::string, Event>;

class Events {
public:
    virtual ~Events() = default;

    // Shows it to whoever is looking.
    virtual void emit(const Event& event) = 0;

    void step(std::string message) { emit({EventKind::step, std::move(message)}); }

    // For --notify-command, which gets each event of the log. None of these waits.
    virtual void notify(const Event& /*event*/) {}
    virtual bool deliver() { return false; }  // call it again for as long as it returns true
    virtual std::optional<Finding> delivery_failure() const { return std::nullopt; }

    // Before the process ends. It waits, but not for long.
    virtual void finish_deliveries() {}
};

}  // namespace retime
