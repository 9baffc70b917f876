#include "fake/clock.hpp"

#include "fake/boinc.hpp"

namespace retime::fake {

void FakeClock::sleep(Seconds time) {
    run_until(time_ + time, true);
}

void FakeClock::advance(Seconds time) {
    run_until(time_ + time, false);
}

void FakeClock::after(Seconds time, std::function<void()> action) {
    actions_.emplace(time_ + time, std::move(action));
}

void FakeClock::interrupt_after(Seconds time) {
    after(time, [this, run = run_] { is_interrupted_ |= run == run_; });
}

void FakeClock::end_interruptions() {
    is_interrupted_ = false;
    ++run_;
}

void FakeClock::count_call() {
    if (calls_until_interruption_ > 0 && --calls_until_interruption_ == 0) set_interrupted();
}

void FakeClock::run_until(Seconds end, bool heeds_interruption) {
    const bool was_interrupted = is_interrupted_;
    while (!actions_.empty() && actions_.begin()->first <= end) {
        const auto action = actions_.extract(actions_.begin());
        jump_to(action.key());
        action.mapped()();
        if (heeds_interruption && is_interrupted_ && !was_interrupted) return;
    }
    jump_to(end);
}

void FakeClock::jump_to(Seconds time) {
    time_ = std::max(time_, time);
    for (FakeBoinc* client : clients_) client->run_until(time_);
}

}  // namespace retime::fake
