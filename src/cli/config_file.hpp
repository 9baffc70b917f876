// Reads boinc-retime.conf: `key = value` lines, then a `[project NAME]` section for any project.
#pragma once

#include "retime/cli/settings.hpp"

namespace retime::cli {

struct ProjectSection {
    std::string project;  // its name or URL
    Assignments settings;
};

struct ConfigFile {
    Assignments settings;
    std::vector<ProjectSection> projects;

    // Set if it names a program to run, and someone else could have written it.
    std::optional<Error> unsafe_reason;
};

// Nothing if there is no such file. Checks the keys, and leaves the values to whoever applies them.
std::optional<ConfigFile> read_config_file(const os::Path& path);

}  // namespace retime::cli
