// The watcher: a pass of `fix` whenever something may have changed, and a cheap poll in between.
// It holds the folder's lock only for a pass, even while it waits hours for a moment to restart.
#pragma once

#include <set>

#include "retime/commands/apply.hpp"

namespace retime::watch {

// Returns when it is interrupted, with the report of its last pass; `changed` and `restarted` are
// true if any pass made them so.
report::Report watch(const commands::Context& context, const commands::Options& options);

// Turns passes into events: one when something happens, and none while things stay as they are.
class News {
public:
    std::vector<Event> of(const report::Report& report, const plan::Decision& decision);

private:
    std::optional<bool> client_runs_;
    std::string failure_;
    std::string wait_;
    bool would_change_ = false;
    std::set<std::pair<FindingCode, std::string>> findings_;
};

}  // namespace retime::watch
