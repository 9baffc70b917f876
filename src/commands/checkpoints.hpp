// What a stop or a pause would throw away, and waiting until that is little enough.
#pragma once

#include "site.hpp"

namespace retime::commands {

enum class Disruption {
    pause,  // takes GPU tasks out of memory
    stop,   // takes all tasks out
};

struct Loss {
    TaskId task;
    Seconds unsaved{};
    bool has_checkpointed = false;
};

// The tasks that would lose more than --max-loss, worst first.
std::vector<Loss> excessive_losses(const Site& site, const View& view, Disruption disruption);

// Returns when there are none, or after `patience`.
void wait_for_checkpoints(Site& site, View& view, Disruption disruption, Seconds patience);

// Returns when no GPU task is left that has much to lose and has never checkpointed.
void wait_for_cards_to_drain(Site& site, View& view);

// Defers if there are any, saying what is at stake on each side.
void require_little_loss(const Site& site, const View& view, Disruption disruption);

bool runs_on_gpu(const Host& host, const TaskId& id);

// Whether CPU tasks are running, and a pause would make them all exit. One that it left in memory
// would not hear the client's quit, which would then take a minute.
bool pause_would_empty_cpus(const Site& site, View& view);

}  // namespace retime::commands
