// Which cards the client may give to a task.
#pragma once

#include <vector>

#include "retime/model/host.hpp"

namespace retime::plan {

bool is_excluded(const Project& project, const std::string& app, CardId card);

// In device order; empty for CPU work.
std::vector<CardId> eligible_cards(const std::vector<Card>& cards, const Project& project,
                                   const AppVersion& version, const Resources& resources);

// Those of a version's own resources, as whole records.
std::vector<Card> usable_cards(const Host& host, const Project& project, const AppVersion& version);

}  // namespace retime::plan
