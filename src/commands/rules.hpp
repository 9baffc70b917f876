// Puts our exclude_gpu rules into cc_config.xml and takes them out. Neither needs a restart.
#pragma once

#include "site.hpp"

namespace retime::commands {

void add_rules(Site& site, View& view, const std::vector<ExcludeGpu>& rules);

// Those that add_rules put in, and that are still there.
void remove_added_rules(Site& site, View& view);

}  // namespace retime::commands
