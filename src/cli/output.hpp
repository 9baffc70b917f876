// Prints what a run has to say, in the form asked for, and chooses the exit code.
#pragma once

#include <cstdio>
#include <span>

#include "retime/commands/commands.hpp"

namespace retime::cli {

std::optional<commands::Format> format_named(std::string_view name);

// The format that a command line asks for, even one that is otherwise wrong.
commands::Format format_asked_for(const std::vector<std::string>& arguments);

bool write_to(std::FILE* stream, const std::string& text);

// There is a report for each client that was handled, and at least one.
int deliver(std::span<const report::Report> reports, const commands::Options& options);

}  // namespace retime::cli
