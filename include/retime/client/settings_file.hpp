// A file that users write themselves, such as cc_config.xml. An empty text stands for no file, and
// a link is followed.
#pragma once

#include "retime/client/client.hpp"

namespace retime::client {

std::string settings_text(const os::Path& path);

void write_settings(const os::Path& path, const std::string& text,
                    const WriteHooks& hooks = {[](const std::vector<Original>&) {}, [] {}});

// Throws if write_settings would fail for a reason that shows now.
void require_writable(const os::Path& path);

}  // namespace retime::client
