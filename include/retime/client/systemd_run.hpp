// Has systemd start a program for root, so that the program neither inherits the sandbox of the
// service that we run in nor ends with it. systemd runs us again, in a scope of our own. That copy
// reads what to start from standard input, where nobody else sees a password or an environment.
#pragma once

#include <string_view>

namespace retime::client {

// The copy's only argument. After an upgrade it may be newer than we are, so the format of its
// input and this number change together.
inline constexpr std::string_view systemd_run_flag = "--from-systemd-run-2";

// The copy's whole life. Returns its exit code.
int serve_systemd_run();

}  // namespace retime::client
