// Lays the command line over the variables, those over the file, and that over the defaults.
#pragma once

#include "settings.hpp"

namespace retime::cli {

inline constexpr std::string_view usual_config_file = "/etc/boinc-retime.conf";

struct Configuration {
    commands::Options options;
    std::vector<report::ShownSetting> listing;
    std::optional<Error> distrust;  // why the file is not to be acted on
};

// `base` has the options that are not settings. A wrong value is an error even where it is
// outranked.
Configuration configure(const commands::Options& base, const Layer& command_line,
                        const std::optional<os::Path>& chosen_file,
                        const std::vector<std::string>& environment);

}  // namespace retime::cli
