// Run times against their limits, as a picture.
#pragma once

#include "retime/model/run.hpp"

namespace retime::report {

// A row for each card under each app, on one logarithmic time axis.
std::string to_svg(const std::vector<RunGroup>& groups);

}  // namespace retime::report
