#include "run_modes.hpp"

#include <algorithm>

namespace retime::restart {
namespace {

// A duration of 0 would make the mode permanent.
constexpr Seconds shortest_mode{1};

}  // namespace

RunModes::RunModes(client::Client& client, os::Clock& clock, const Journal& journal)
    : client_(client), journal_(journal), modes_(client.status().modes) {
    now_ = clock.now();
}

std::vector<Snooze> RunModes::snoozes() const {
    std::vector<Snooze> snoozes;
    for (const auto& [activity, mode] : modes_) {
        if (is_paused_by_us(activity)) {
            const auto hidden = std::ranges::find(journal_.snoozes, activity, &Snooze::activity);
            if (hidden != journal_.snoozes.end()) snoozes.push_back(*hidden);
        } else if (mode.remaining > Seconds{0}) {
            snoozes.push_back({activity, mode.current, now_ + mode.remaining});
        }
    }
    return snoozes;
}

bool RunModes::is_paused_by_us(Activity activity) const {
    constexpr Seconds clock_slack{5};
    const client::ModeStatus& mode = modes_.at(activity);
    return mode.current == RunMode::never && mode.remaining > Seconds{0} &&
           abs(now_ + mode.remaining - journal_.paused_until) < clock_slack;
}

bool RunModes::is_gpu_snoozed() const {
    return std::ranges::any_of(std::array{Activity::tasks, Activity::gpu}, [&](Activity activity) {
        return modes_.at(activity).current == RunMode::never && !is_paused_by_us(activity);
    });
}

void RunModes::pause(Activity activity) const {
    const client::ModeStatus& mode = modes_.at(activity);
    const Seconds duration = std::max(journal_.paused_until - now_, shortest_mode);
    // If we died, our pause would have cut the user's short.
    const bool is_outlasted = mode.current == RunMode::never &&
                              (mode.remaining == Seconds{0} || mode.remaining >= duration);
    if (!is_outlasted) client_.set_mode(activity, RunMode::never, duration);
}

void RunModes::end_pause(Activity activity) const {
    if (!is_paused_by_us(activity)) return;
    const auto snooze = std::ranges::find(journal_.snoozes, activity, &Snooze::activity);
    if (snooze != journal_.snoozes.end() && snooze->until - now_ > shortest_mode) {
        return client_.set_mode(activity, snooze->mode, snooze->until - now_);
    }
    // Not "restore", which can change the permanent mode. Twice, or the client would keep our pause
    // as the mode that the user's own next "restore" goes back to.
    client_.set_mode(activity, modes_.at(activity).permanent, {});
    client_.set_mode(activity, modes_.at(activity).permanent, {});
}

void RunModes::end_pauses() const {
    for (const auto& entry : modes_) end_pause(entry.first);
}

void RunModes::set_snoozes_again() const {
    for (const Snooze& snooze : journal_.snoozes) {
        const bool has_newer = modes_.at(snooze.activity).remaining > Seconds{0};
        if (!has_newer && snooze.until - now_ > shortest_mode) {
            client_.set_mode(snooze.activity, snooze.mode, snooze.until - now_);
        }
    }
}

}  // namespace retime::restart
