// The watcher: a pass of `fix` whenever something may have changed, and a cheap poll in between.
// It holds the folder's lock only for a pass, even while it waits hours for a moment to restart.
#pragma once

#include "retime/commands/apply.hpp"

namespace retime::watch {

// Returns when it is interrupted, with the report of its last pass; `changed` and `restarted` are
// true if any pass made them so.
report::Report watch(const commands::Context& context, const commands::Options& options);

}  // namespace retime::watch
