// What to do about an open journal. Success, an error, a signal and the next run all come here.
#pragma once

#include "retime/model/journal.hpp"

namespace retime::restart {

// Which client runs in the folder, compared with the one in the journal.
enum class ClientSeen { same, another, none };

enum class Recovery {
    end_pause,      // restore the run modes, and resume the tasks
    wait_for_exit,  // it may have been told to quit: see whether it goes, then look again
    take_over,      // a new client is up: set the snoozes again, and resume the tasks
    start,          // write what started tasks need, start it, and take over
    leave_stopped,  // someone else stopped it: take our suspensions out of its state file
};

constexpr Recovery recovery_for(RestartState state, ClientSeen client, bool is_same_boot) {
    switch (client) {
        case ClientSeen::same:
            return state == RestartState::before_stop ? Recovery::end_pause
                                                      : Recovery::wait_for_exit;
        case ClientSeen::another: return Recovery::take_over;
        case ClientSeen::none: break;
    }
    const bool is_ours_to_start =
        state == RestartState::stopping || (state == RestartState::started && !is_same_boot);
    return is_ours_to_start ? Recovery::start : Recovery::leave_stopped;
}

}  // namespace retime::restart
