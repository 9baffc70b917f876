// Time, waiting, and the signals that cut a wait short.
#pragma once

#include <functional>

#include "retime/model/units.hpp"

namespace retime::os {

// Tests have a clock that jumps instead of sleeping.
class Clock {
public:
    virtual ~Clock() = default;

    virtual WallTime now() = 0;
    virtual Seconds monotonic() = 0;

    // May return early.
    virtual void sleep(Seconds time) = 0;

    // Whether we have been told to end.
    virtual bool is_interrupted() = 0;

    // Does nothing while a DeferSignals exists.
    void throw_if_interrupted();

    // Asks `done` at every `interval`; false if `timeout` passes first. Throws if interrupted.
    bool wait_until(const std::function<bool()>& done, Seconds timeout,
                    Seconds interval = Seconds{0.01});
    void wait(Seconds time);
};

Clock& system_clock();

// The system clock's, for code that deals with real files and processes anyway.
WallTime now();
bool wait_until(const std::function<bool()>& done, Seconds timeout,
                Seconds interval = Seconds{0.01});
bool is_interrupted();
void throw_if_interrupted();

// Turns SIGINT, SIGTERM and SIGHUP into an Error at the next wait, so that unwinding tidies up.
void catch_interruptions();

// While one exists, waits ignore signals: putting the client back must run to its end.
class DeferSignals {
public:
    DeferSignals();
    DeferSignals(const DeferSignals&) = delete;
    ~DeferSignals();
};

}  // namespace retime::os
