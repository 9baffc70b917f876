// `watch --all`. Each client has a process of its own, as one may wait hours for a good moment.
#pragma once

#include "retime/commands/commands.hpp"

namespace retime::commands {

// Takes on clients as they appear. Returns when it is sent a signal, or can watch none of them.
std::vector<report::Report> watch_all(const Options& options, const report::Report& blank);

}  // namespace retime::commands
