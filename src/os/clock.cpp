#include "retime/os/clock.hpp"

#include <csignal>
#include <thread>

#include "retime/model/error.hpp"

namespace retime::os {
namespace {

volatile std::sig_atomic_t interrupted = 0;
int shields = 0;

}  // namespace

WallTime now() {
    return std::chrono::system_clock::now();
}

bool wait_until(const std::function<bool()>& done, Seconds timeout, Seconds interval) {
    using Clock = std::chrono::steady_clock;
    constexpr Seconds longest_nap{0.05};
    const auto deadline = Clock::now() + timeout;
    while (!done()) {
        if (Clock::now() >= deadline) return false;
        const auto next = std::min(deadline, Clock::now() + interval);
        while (Clock::now() < next) {
            throw_if_interrupted();
            std::this_thread::sleep_for(std::min(interval, longest_nap));
        }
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

void throw_if_interrupted() {
    if (interrupted != 0 && shields == 0) throw Error(Failure::deferred, "interrupted by a signal");
}

Uninterruptible::Uninterruptible() {
    ++shields;
}

Uninterruptible::~Uninterruptible() {
    --shields;
}

}  // namespace retime::os
