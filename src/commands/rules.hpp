// Puts our exclude_gpu rules into cc_config.xml and takes them out. Neither needs a restart.
#pragma once

#include "retime/commands/data_dir.hpp"

namespace retime::commands {

void add_rules(DataDir& dir, const client::ClientState& state,
               const std::vector<ExcludeGpu>& rules);

// Those that add_rules put in, and that are still there. Lists them in `lines` once they are out.
void remove_added_rules(DataDir& dir, const client::ClientState& state,
                        std::vector<report::RuleLine>& lines);

}  // namespace retime::commands
