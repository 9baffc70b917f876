// The checks that come before a running client is disturbed. They change nothing.
#pragma once

#include "retime/client/state.hpp"

namespace retime::restart {

// Each throws if the client could not be put back as it is now. The first is quick, and is part
// of the second.
void check_files(const client::ClientState& state);
ServiceSpec check_restart(client::Client& client, const client::ClientState& state);

// The journal from which the client can be put back, each running task on its card. `open` is the
// journal of any hold, and `service` is given for a restart. Defers if a task could not keep its
// card, unless `card_changes` is given, to which it then adds a finding.
Journal way_back(const client::ClientState& state, const Journal* open,
                 const std::optional<ServiceSpec>& service, Findings* card_changes);

// What would stand in the way of a restart, and is plain without trying.
Findings obstacles_to_restart(const client::ClientState& state);

}  // namespace retime::restart
