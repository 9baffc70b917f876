// Reasons, outside the state file, for which the client would discard tasks at its next start.
#pragma once

#include "retime/boinc/snapshot.hpp"

namespace retime::boinc {

void list_discards(Snapshot& snapshot, const Project& project);

}  // namespace retime::boinc
