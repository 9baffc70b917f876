// Several clients' reports as one, for `--all`.
#pragma once

#include <span>

#include "retime/report/report.hpp"

namespace retime::report {

// Changed if any is, with the worst error, and all of their changes, risks and findings.
Report summary_of(std::span<const Report> reports);

// The summary's document, with each client's own under `clients`.
std::string clients_json(std::span<const Report> reports);

std::string client_heading(const Report& report);

}  // namespace retime::report
