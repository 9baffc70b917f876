// Disturbs a run on a fake machine at any one of its calls to the client or to retime.db.
//
//     const std::vector<Call> calls = calls_of(one_machine, run);
//     const Outcome outcome = run_with_fault(a_like_machine, run, Fault::kill, calls[17]);
#pragma once

#include <functional>
#include <optional>

#include "fake/machine.hpp"

namespace retime::fake {

// The product catches every std::exception, so this alone unwinds a run with no recovery.
struct Killed {};

enum class Fault {
    failure,          // the call throws, and has no effect
    lost_reply,       // it has its effect, and then throws
    lasting_failure,  // it throws, as do all later calls of its name; in retime.db, all writes
    signal,           // SIGTERM comes just before it
    kill,             // the run ends just before it, and tidies nothing up
};

struct Call {
    int number = 0;    // from 0, among all of the run's calls
    std::string name;  // a method of Client; or "read TABLE", "write TABLE" or "commit"

    bool is_to_store() const;
    bool changes_the_client() const;
};

using Run = std::function<report::Report(Machine&)>;

// The calls of an undisturbed run. Of a poll or a pass that repeats while nothing is changed, only
// the first round is listed.
std::vector<Call> calls_of(Machine& machine, const Run& run);

struct Outcome {
    bool has_struck = false;               // at a call of the expected name
    std::optional<report::Report> report;  // none after a kill
};

Outcome run_with_fault(Machine& machine, const Run& run, Fault fault, const Call& call);

// Has `action` done just before the call, as by someone else.
Outcome run_with_action(Machine& machine, const Run& run, const std::function<void()>& action,
                        const Call& call);

}  // namespace retime::fake
