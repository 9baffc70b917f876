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

// A signal that comes just before the sleep does not end it, so none lasts long.
bool sleep_unless_signalled(Seconds time) {
    constexpr Seconds longest{3};
    return ::poll(nullptr, 0,
                  static_cast<int>(
                      std::ceil(std::clamp(time, Seconds{}, longest).count() * 1000))) == 0 &&
           time <= longest;
}

}  // namespace

WallTime now() {
    return std::chrono::system_clock::now();
}

bool wait_until(const std::function<bool()>& done, Seconds timeout, Seconds interval) {
    using Clock = std::chrono::steady_clock;
    const auto deadline = Clock::now() + timeout;
    while (!done()) {
        if (Clock::now() >= deadline) return false;
        const auto next = std::min(deadline, Clock::now() + interval);
        do {
            throw_if_interrupted();
        } while (!sleep_unless_signalled(next - Clock::now()));
    }
    return true;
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
    return interrupted != 0;
}

void throw_if_interrupted() {
    if (interrupted != 0 && deferrals == 0)
        throw Error(Failure::deferred, "interrupted by a signal");
}

DeferSignals::DeferSignals() {
    ++deferrals;
}

DeferSignals::~DeferSignals() {
    --deferrals;
}

}  // namespace retime::os
