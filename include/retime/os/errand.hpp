// Has systemd start a program for root, so that the program neither inherits the sandbox of the
// service that we run in nor ends with it. systemd runs us again, in a scope of our own, and that
// copy reads its errand from standard input, where nobody else sees a password or an environment.
#pragma once

#include "retime/os/child.hpp"

namespace retime::os {

// The copy's only argument. After an upgrade it may be newer than we are, so the errand's format
// and this number change together.
inline constexpr std::string_view errand_flag = "--errand-1";

// A command with the effect, output and status of this privileged one. Killing it does not reach
// the program, so systemd does that once `limit` has passed.
Command as_errand(const Command& command, std::optional<Seconds> limit = {});

// A command with the effect of launch_detached.
Command as_errand(const LaunchSpec& launch, const Path& folder, const Credentials& user);

// The copy's whole life. Returns its exit code.
int run_errand();

}  // namespace retime::os
