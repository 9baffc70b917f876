// The one path by which a plan reaches a client: plan, decide, check, and then edit, restart or
// wait. After any wait it starts again from a fresh reading.
#pragma once

#include "retime/commands/data_dir.hpp"

namespace retime::commands {

// fix, undo and move differ only in this. It is asked afresh whenever the files may have changed.
using Planner = std::function<Plan(const boinc::DataDirFiles&, const Speeds&)>;

struct ApplyResult {
    Plan plan;  // its edits are those made, or that a dry run or a deferred one would make
    plan::Decision decision;
    std::optional<Error> error;

    // For a watcher, of the last reading.
    client::Poll poll;
    Seconds next_pass{};
    std::optional<client::ClientState> state;  // none if a restart has outdated it
};

// With `measures`, cards of unknown speed are measured while they are idle for a restart anyway.
// The client is back as it was when this returns, unless a watcher has left a hold in force.
ApplyResult apply(DataDir& dir, client::ClientState state, const Planner& planner,
                  plan::Trigger trigger, bool measures);

// What `fix` does once it has read the client, and `watch` at each pass.
ApplyResult protect(DataDir& dir, client::ClientState state, plan::Trigger trigger,
                    report::Report& report);

// Whether `fix` would edit this client, or is forced to look.
bool is_fix_due(DataDir& dir, const client::ClientState& state);

}  // namespace retime::commands
