// What changes to BOINC's numbers mean to people: each app's time limit and estimate.
#pragma once

#include "retime/report/report.hpp"

namespace retime::commands {

// A row for each app version that has a task whose limit or estimate changes, most tasks first.
std::vector<report::TimeChange> time_changes(const Host& host, const std::vector<Change>& changes);

}  // namespace retime::commands
