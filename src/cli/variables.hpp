// Reads the BOINC_RETIME_* variables. An empty one counts as unset.
#pragma once

#include "settings.hpp"

namespace retime::cli {

inline constexpr std::string_view config_variable = "BOINC_RETIME_CONFIG";

struct Variables {
    std::optional<os::Path> config_file;
    Layer settings;
};

// `environment` holds NAME=value entries. Throws if one has our prefix but is not ours.
Variables read_variables(const std::vector<std::string>& environment);

}  // namespace retime::cli
