// Gives a running client options that are not in its cc_config.xml, without editing that file.
#pragma once

#include "retime/client/rpc.hpp"

namespace retime::client {

// For the length of one RPC a copy takes the file's place; a link to /etc is moved, not followed.
void read_config(Rpc& rpc, const os::Process& client, const os::Path& folder,
                 const TemporaryConfig& temporary);

// Puts the real file back, if a run died while the copy stood in for it.
void restore_config(const os::Path& folder);

}  // namespace retime::client
