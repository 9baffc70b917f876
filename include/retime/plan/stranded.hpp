// GPU work that can never start, for want of cards.
#pragma once

#include "retime/model/finding.hpp"
#include "retime/model/host.hpp"

namespace retime::plan {

// Why a task of this version, with these needs, would wait for ever, if it would.
std::optional<Finding> why_stranded(const Host& host, const Project& project,
                                    const AppVersion& version, const Resources& needs);

// One finding for each version whose tasks do.
void report_stranded_tasks(const Host& host, const Project& project, Findings& findings);

}  // namespace retime::plan
