// Our pauses are timed run modes, as the user's snoozes are. The end time tells them apart.
#pragma once

#include "retime/client/client.hpp"
#include "retime/os/clock.hpp"

namespace retime::restart {

class RunModes {
public:
    // Reads the modes that are in force now.
    RunModes(client::Client& client, os::Clock& clock, const Journal& journal);

    // The user's timed modes: those in force, and those of the journal that our pause hides.
    std::vector<Snooze> snoozes() const;

    bool is_paused_by_us(Activity activity) const;
    bool is_gpu_snoozed() const;

    // Until the journal's `paused_until`, which must be on disk along with `snoozes()`.
    void pause(Activity activity) const;

    // Each does nothing unless the activity is paused by us.
    void end_pause(Activity activity) const;
    void end_pauses() const;

    // For a new client, which has forgotten them.
    void set_snoozes_again() const;

private:
    client::Client& client_;
    const Journal& journal_;
    WallTime now_;
    std::map<Activity, client::ModeStatus> modes_;
};

}  // namespace retime::restart
