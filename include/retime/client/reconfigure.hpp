// Gives a running client options that are not in its cc_config.xml, without editing that file.
#pragma once

#include "retime/client/rpc.hpp"

namespace retime::client {

// Makes the client read its config again, with `hiding` as extra exclusions until the next call.
// For the length of one RPC a copy stands in for the file; a link to /etc is moved, not followed.
void reload_config(Rpc& rpc, const os::Process& client, const os::Path& folder,
                   const ResumeStep& hiding = {});

// Likewise, but it reads `text` in place of the file's own.
void load_config(Rpc& rpc, const os::Process& client, const os::Path& folder,
                 std::string_view text);

// Puts the real file back, if a run died while the copy stood in for it.
void restore_config(const os::Path& folder);

}  // namespace retime::client
