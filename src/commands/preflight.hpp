// The checks that come before a running client is disturbed. They change nothing.
#pragma once

#include "checkpoints.hpp"

namespace retime::commands {

// The journal from which the client could be put back as it is now. Throws if it could not be.
Journal plan_outage(Site& site, View& view, Disruption disruption);

// Adds findings for what would stand in the way of a restart, and is plain without trying.
void note_obstacles(Site& site, const View& view);

}  // namespace retime::commands
