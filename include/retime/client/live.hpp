// What only a running client knows: its tasks' progress and cards, and its timed modes.
#pragma once

#include "retime/client/rpc.hpp"

namespace retime::client {

void add_live_progress(Host& host, const std::vector<ActiveTask>& running);

// The running tasks that have more than one card to land on.
std::vector<GpuAssignment> gpu_assignments_of(const Host& host,
                                              const std::vector<ActiveTask>& running);

std::vector<Snooze> snoozes_of(const ClientStatus& status, WallTime now);

}  // namespace retime::client
