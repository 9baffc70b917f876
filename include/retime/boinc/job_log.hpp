// job_log_<project>.txt, the client's record of finished tasks.
#pragma once

#include <string_view>
#include <vector>

#include "retime/model/host.hpp"

namespace retime::boinc {

// The last `count` usable lines, oldest first. A torn line is passed over.
std::vector<LoggedJob> parse_job_log(std::string_view text, std::size_t count);

}  // namespace retime::boinc
