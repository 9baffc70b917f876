// app_info.xml, which replaces a project's app versions on the anonymous platform.
#pragma once

#include <functional>

#include "retime/boinc/state_file.hpp"

namespace retime::boinc {

struct AppInfo {
    std::vector<AppVersion> versions;  // only those that the client would load
    std::optional<ParseError> problem;
    std::vector<AppRecord> apps;
};

AppInfo parse_app_info(std::string_view text,
                       const std::function<bool(const std::string&)>& file_exists);

}  // namespace retime::boinc
