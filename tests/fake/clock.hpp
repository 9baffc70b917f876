// A clock that jumps instead of sleeping, and takes the fake clients along.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "retime/os/clock.hpp"

namespace retime::fake {

class FakeBoinc;

class FakeClock : public os::Clock {
public:
    static constexpr WallTime epoch{Seconds{2e9}};

    WallTime now() override { return epoch + time_; }
    Seconds monotonic() override { return time_; }
    bool is_interrupted() override { return is_interrupted_; }

    // Ends early at an interruption, as a real sleep does.
    void sleep(Seconds time) override;

    // Lets time pass, interrupted or not.
    void advance(Seconds time);

    // Has `action` done once that much time has passed. It must not wait.
    void after(Seconds time, std::function<void()> action);

    void set_interrupted(bool is_interrupted = true) { is_interrupted_ = is_interrupted; }
    void interrupt_after(Seconds time);

    // Also calls off any that is still to come.
    void end_interruptions();

    // Calls to any FakeClient count, from 1 for the next.
    void interrupt_at_call(int call) { calls_until_interruption_ = call; }
    void count_call();

private:
    friend class FakeBoinc;

    void run_until(Seconds end, bool heeds_interruption);
    void jump_to(Seconds time);

    Seconds time_{};
    std::vector<FakeBoinc*> clients_;
    std::multimap<Seconds, std::function<void()>> actions_;
    int run_ = 0;  // which run an interruption is meant for
    int calls_until_interruption_ = 0;
    bool is_interrupted_ = false;
};

}  // namespace retime::fake
