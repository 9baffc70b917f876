// The sections of text that doctor prints. Each is empty if it has nothing to say.
#pragma once

#include "page.hpp"
#include "retime/report/report.hpp"

namespace retime::report {

std::string compat_section(const CompatTable& versions, std::size_t rows);

// The worst first, each with its code, evidence and remedies.
std::string diagnosis_section(Findings findings, Room room);

std::string rules_section(const Report& report);

std::string rules_in_force_section(std::vector<RuleInForce> rules, std::size_t rows);

}  // namespace retime::report
