// What a stop would discard, now and at the moments that can be foreseen. Times count from now.
#pragma once

#include <functional>
#include <span>

#include "retime/plan/decide.hpp"

namespace retime::plan {

// A restart is begun at least this long before an abort.
inline constexpr Seconds time_to_stop{30};

// Tasks work on for about this long after a decision to stop them.
inline constexpr Seconds time_to_pause{2};

// A suspended task blocks its project's work fetch, so none is paused for longer.
inline constexpr Seconds longest_pause = std::chrono::minutes{15};

// A task that is running, or that we have paused.
struct UnsavedWork {
    TaskId task;
    double gpus = 0;
    std::vector<CardId> cards;
    bool is_paused = false;

    Seconds unsaved{};
    bool has_checkpointed = false;
    bool loses_nothing = false;

    Seconds max_loss{};
    bool is_capped = false;  // max_loss is the user's own, and holds even for a rescue

    std::optional<Seconds> next_checkpoint;
    Seconds period{};  // of those after it
    std::optional<Seconds> end;
    std::optional<Seconds> abort;  // of a task that will run out of time

    bool is_on_gpu() const { return gpus > 0; }
    bool is_too_much() const { return unsaved > max_loss; }
};

// Worst first.
std::vector<UnsavedWork> unsaved_work(const Host& host, const ClientFacts& client,
                                      const Policy& limits);

// A time at which the client could be stopped.
struct Moment {
    Seconds in{};
    Seconds cost{};  // work discarded, and time for which paused tasks idle
    std::vector<const UnsavedWork*> to_pause_now;
};

// The cheapest of those that `is_in_reach`, come before every abort and break no cap. A task may
// be paused to make that so, if the moment comes within `pause_left`.
std::optional<Moment> cheapest_moment(std::span<const UnsavedWork> tasks, Seconds pause_left,
                                      const std::function<bool(Seconds)>& is_in_reach);

}  // namespace retime::plan
