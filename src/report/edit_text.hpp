// The sections of text that fix, undo and move print. Each is empty if it has nothing to say.
#pragma once

#include "retime/report/report.hpp"

namespace retime::report {

// The limits and estimates that change, as times, with a row for each app version.
std::string times_section(const Report& report, std::size_t rows);

// Every value in BOINC's files that changes.
std::string values_section(const Report& report);

std::string moves_section(const Report& report, std::size_t rows);

// What was done, and what became of the client.
std::string edit_summary(const Report& report);

}  // namespace retime::report
