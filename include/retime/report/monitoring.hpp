// Reports as monitors read them. Each format takes one report for every client, at least one, and
// leaves out what a failed run does not know rather than show it as zero.
#pragma once

#include <span>

#include "retime/report/report.hpp"

namespace retime::report {

// For node_exporter's text files.
std::string to_prometheus(std::span<const Report> reports);

// Each value is the exit code.
enum class NagiosState { ok, warning, critical, unknown };

NagiosState nagios_state(std::span<const Report> reports);
std::string to_nagios(std::span<const Report> reports, WallTime now);

// For an HTCondor STARTD_CRON job.
std::string to_classad(std::span<const Report> reports);

}  // namespace retime::report
