// Prints what a run has to say, in the form asked for, and chooses the exit code.
#pragma once

#include <cstdio>
#include <span>

#include "retime/commands/commands.hpp"

namespace retime::cli {

bool write_to(std::FILE* stream, const std::string& text);

// There is a report for each client that was handled, and at least one.
int deliver(std::span<const report::Report> reports, const commands::Options& options);

}  // namespace retime::cli
