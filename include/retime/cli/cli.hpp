// The command line in; the report and the exit code out.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "retime/commands/commands.hpp"

namespace retime::cli {

struct Invocation {
    std::string name;
    std::function<void(const commands::Options&, report::Report&)> command;  // none for --help
    commands::Options options;
    std::string help;
};

// `arguments` does not include the program's name. Throws a usage Error.
Invocation parse(std::vector<std::string> arguments);

int run(const std::vector<std::string>& arguments);

}  // namespace retime::cli
