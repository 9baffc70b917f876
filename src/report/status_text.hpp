// The sections of text that status, log and history print. Each is empty if it has nothing to say.
#pragma once

#include "retime/report/report.hpp"

namespace retime::report {

// One line, and a second if there is something to do.
std::string protection_section(const Report& report);

std::string running_section(const std::vector<RunningTask>& tasks, std::size_t rows);

// The tasks that will be aborted, then those too close for comfort, then who will see to them.
std::string risks_section(const Report& report, std::size_t rows);

std::string log_section(const std::vector<Event>& events);
std::string history_section(const std::vector<RunGroup>& groups);

}  // namespace retime::report
