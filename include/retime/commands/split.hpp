// A client for each kind of card, and back. Each of these is given the main client. docs/split.md
// has the steps.
#pragma once

#include "retime/commands/commands.hpp"

namespace retime::commands {

report::Report split(const Context& context, const Options& options);
report::Report join(const Context& context, const Options& options);

// The parts of a split host, and what is amiss with them. It reads only files, and never fails.
report::Report check_split(const Context& context, const Options& options);

// For `fix` and `watch`: takes the steps that are due after an earlier `split --yes` or
// `join --yes`, and then checks. It never waits, and takes no lock unless a step is due.
report::Report carry_on_split(const Context& context, const Options& options);

// Whether new tasks are being kept off a card that this client is to give up.
bool is_draining(const os::Path& data_dir);

}  // namespace retime::commands
