// Splices <exclude_gpu> rules into cc_config.xml, and out again.
#pragma once

#include "retime/model/plan.hpp"

namespace retime::boinc {

// On one line.
std::string rule_text(const ExcludeGpu& rule);

// Each of the rest throws, naming `origin`, unless the client would read the text whole.

// Those that name one app and one card.
std::vector<ExcludeGpu> rules_in(std::string_view config, std::string_view origin);

// Taking out what was put in gives the first text back, byte for byte.
std::string with_rules(std::string_view config, std::string_view origin,
                       const std::vector<ExcludeGpu>& rules);
std::string without_rules(std::string_view config, std::string_view origin,
                          const std::vector<ExcludeGpu>& rules);

}  // namespace retime::boinc
