// --format: output for a monitor, which must get an answer in its own format whatever went wrong.
#pragma once

#include <span>

#include "retime/commands/commands.hpp"

namespace retime::cli {

std::optional<commands::Format> format_named(std::string_view name);

// The format that a command line asks for, even one that is otherwise wrong.
commands::Format format_asked_for(const std::vector<std::string>& arguments);

// Prints the reports, and returns the exit code.
int deliver_to_monitor(std::span<const report::Report> reports, commands::Format format);

}  // namespace retime::cli
