// Puts our exclude_gpu rules into cc_config.xml and takes them out. Neither needs a restart.
#pragma once

#include "retime/commands/data_dir.hpp"

namespace retime::commands {

// Lists them in `lines`, as proposals until they are in.
void add_rules(DataDir& dir, const client::ClientState& state, const std::vector<ExcludeGpu>& rules,
               const std::map<ExcludeGpu, std::string>& reasons,
               std::vector<report::RuleLine>& lines);

// Ours and the user's.
std::vector<report::RuleInForce> rules_in_force(DataDir& dir, const Host& host);

// Those that add_rules put in, and that are still there. Lists them in `lines` once they are out.
void remove_added_rules(DataDir& dir, const client::ClientState& state,
                        std::vector<report::RuleLine>& lines);

}  // namespace retime::commands
