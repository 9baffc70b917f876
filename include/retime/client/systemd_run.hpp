// Has systemd start a program for root, so that the program neither inherits the sandbox of the
// service that we run in nor ends with it. systemd runs us again, in a scope of our own. That copy
// reads what to start from standard input, where nobody else sees a password or an environment.
#pragma once

#include <optional>
#include <string_view>

#include "retime/os/child.hpp"

namespace retime::client {

// The copy's only argument. After an upgrade it may be newer than we are, so the format of its
// input and this number change together.
inline constexpr std::string_view systemd_run_flag = "--from-systemd-run-2";

// A command with the input, effect, output and status of this privileged one; outside a sandbox,
// the very same. Killing it may not reach the program, so systemd does that after `limit`.
os::Command outside_sandbox(const os::Command& command, std::optional<Seconds> limit);

// The copy's whole life. Returns its exit code.
int serve_systemd_run();

}  // namespace retime::client
