// Reads the command line.
#pragma once

#include "settings.hpp"

namespace retime::cli {

struct Invocation {
    std::string name;                     // empty for --help and --version
    commands::Command command = nullptr;  // none for `config` too
    commands::Options options;            // without the settings, which have other sources too
    Layer settings;
    std::optional<os::Path> config_file;
    std::string help;
};

// `arguments` does not include the program's name. Throws a usage Error.
Invocation parse(std::vector<std::string> arguments);

}  // namespace retime::cli
