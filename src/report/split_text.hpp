// What `split` and `join` say, beside their findings.
#pragma once

#include "retime/report/report.hpp"

namespace retime::report {

// The clients, and what the run has done or would do. Empty after a failure or a deferral.
std::string split_section(const Report& report);

}  // namespace retime::report
