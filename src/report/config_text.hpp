// The text that config prints.
#pragma once

#include "retime/report/report.hpp"

namespace retime::report {

// The settings, the host's projects, and when a change takes effect.
std::string config_section(const Report& report);

}  // namespace retime::report
