// Time, waiting, and the signals that cut a wait short.
#pragma once

#include <functional>

#include "retime/model/units.hpp"

namespace retime::os {

WallTime now();

// Asks `done` at every `interval`; false if `timeout` passes first. Throws if interrupted.
bool wait_until(const std::function<bool()>& done, Seconds timeout,
                Seconds interval = Seconds{0.01});

// Turns SIGINT, SIGTERM and SIGHUP into an Error at the next wait, so that unwinding tidies up.
void catch_interruptions();
bool is_interrupted();
void throw_if_interrupted();

// While one exists, waits ignore interruptions: putting the client back must run to its end.
class DeferSignals {
public:
    DeferSignals();
    DeferSignals(const DeferSignals&) = delete;
    ~DeferSignals();
};

}  // namespace retime::os
