// From a host and its cards' speeds to the changes that protect its tasks. No I/O.
#pragma once

#include "retime/model/edit_history.hpp"
#include "retime/model/plan.hpp"

namespace retime::plan {

struct Policy {
    double headroom = 10;
    double min_headroom = 3;
    bool ignore = false;

    // The most work that a restart may discard of any task. Only the user's own figure holds even
    // when a task is about to be aborted.
    Seconds max_loss{120};
    bool max_loss_is_set = false;

    std::string project;           // its URL or name, where this is one project's policy
    std::vector<Policy> projects;  // those that have their own

    // A section that gives the URL outranks one that gives the name.
    const Policy& for_project(const Project& one) const;
};

// `speeds` has an entry for every card. Planning again on the result changes nothing, and no
// task's effective limit gets shorter, under our `flops` or the server's.
Plan make_plan(const Host& host, const Speeds& speeds, const EditHistory& edit_history,
               const Policy& policy, WallTime now);

struct RunTimes {
    const Task* task = nullptr;
    std::map<CardId, Seconds> on_card;  // from start to end, on each card that it can be given
    std::size_t samples = 0;            // the real tasks that these rest on
};

// How long each of the project's unfinished GPU tasks typically takes, without the allowance for
// hard tasks that limits have.
std::vector<RunTimes> typical_times(const Host& host, const Project& project, const Speeds& speeds,
                                    const EditHistory& edit_history);

// Puts back what we overwrote. Values that the client or a server has changed since are left alone,
// and so is any bound that a started task now depends on.
Plan make_undo_plan(const Host& host, const EditHistory& edit_history);

// A start recomputes every limit, and so can end a task that has been living on an older, longer
// one. Adds to `changes`, or amends in them, the bounds that started tasks need to outlive it.
void keep_started_tasks_alive(const Host& host, const EditHistory& edit_history,
                              std::vector<Change>& changes);

}  // namespace retime::plan
