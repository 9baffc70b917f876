// What only a running client knows: its tasks' progress and cards, and its timed modes.
#pragma once

#include "retime/boinc/rpc.hpp"

namespace retime::boinc {

void add_live_progress(Host& host, const std::vector<ActiveTask>& running);

// The running tasks that have more than one card to land on.
std::vector<Seat> seats_of(const Host& host, const std::vector<ActiveTask>& running);

std::vector<Snooze> snoozes_of(const ClientStatus& status, WallTime now);

}  // namespace retime::boinc
