#include "retime/os/clock.hpp"

#include <poll.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "retime/model/error.hpp"

namespace retime::os {
namespace {

volatile std::sig_atomic_t interrupted = 0;
int deferrals = 0;

class SystemClock : public Clock {
public:
    WallTime now() override { return std::chrono::system_clock::now(); }
    Seconds monotonic() override { return std::chrono::steady_clock::now().time_since_epoch(); }

    // A signal that comes just before the sleep does not end it, so none lasts long.
    void sleep(Seconds time) override {
        constexpr Seconds longest{3};
        ::poll(nullptr, 0,
               static_cast<int>(std::ceil(std::clamp(time, Seconds{}, longest).count() * 1000)));
    }

    bool is_interrupted() override { return interrupted != 0; }
};

}  // namespace

void Clock::throw_if_interrupted() {
    if (deferrals == 0 && is_interrupted()) {
        throw Error(Failure::deferred, "interrupted by a signal");
    }
}

bool Clock::wait_until(const std::function<bool()>& done, Seconds timeout, Seconds interval) {
    const Seconds deadline = monotonic() + timeout;
    while (!done()) {
        if (monotonic() >= deadline) return false;
        wait(std::min(interval, deadline - monotonic()));
    }
    return true;
}

void Clock::wait(Seconds time) {
    // A step too small to move the clock's own figure would never end.
    constexpr Seconds shortest{1e-4};
    const Seconds end = monotonic() + time;
    do {
        throw_if_interrupted();
        sleep(std::max(end - monotonic(), shortest));
    } while (monotonic() < end);
}

Clock& system_clock() {
    static SystemClock clock;
    return clock;
}

WallTime now() {
    return system_clock().now();
}

bool wait_until(const std::function<bool()>& done, Seconds timeout, Seconds interval) {
    return system_clock().wait_until(done, timeout, interval);
}

void catch_interruptions() {
    struct sigaction action {};
    action.sa_handler = [](int) { interrupted = 1; };
    action.sa_flags = SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        // Respect nohup.
        const bool ignored = signal == SIGHUP && std::signal(signal, SIG_IGN) == SIG_IGN;
        if (!ignored) ::sigaction(signal, &action, nullptr);
    }
    // A closed pipe or a file size limit must be an error that we handle, not our death.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    // If this is inherited as ignored, no child can be waited for.
    std::signal(SIGCHLD, SIG_DFL);
}

bool is_interrupted() {
    return system_clock().is_interrupted();
}

void throw_if_interrupted() {
    system_clock().throw_if_interrupted();
}

DeferSignals::DeferSignals() {
    ++deferrals;
}

DeferSignals::~DeferSignals() {
    --deferrals;
}

}  // namespace retime::os
