// The one place where a bound is raised. Planners state the limits that tasks need, and one last
// pass makes at most one change for each workunit.
//
// A task has two `flops`: the one in the file, and the server's own, which a reply puts back. No
// limit gets shorter under either. That takes care, as a limit under 120 s is really 12 h.
#pragma once

#include <unordered_map>

#include "retime/model/edit_history.hpp"

namespace retime::plan {

// "This task's limit must be at least this."
struct MinLimit {
    const Task* task = nullptr;
    Seconds limit{};
    std::string reason;
};

// The limits that must not get shorter.
enum class Keep {
    todays_limits,   // of every task; also a longer one that a running task started with
    planned_limits,  // as the changes so far leave them, since `undo` is meant to shorten some
};

// Of one project.
class Bounds {
public:
    // `planned` are the changes that have been chosen so far.
    Bounds(const Project& project, const EditHistory& edit_history,
           const std::vector<Change>& planned);

    void require(MinLimit limit);
    void move(const Task& task, std::size_t version);

    // Under the bound and the `flops` that the task is to have, as far as they are known yet.
    Seconds planned_limit(const Task& task) const;

    // Adds to `changes`, or amends in them, the least bounds that meet all that was required.
    void raise(Keep keep, std::vector<Change>& changes);

private:
    struct FlopsValues {
        Flops today;
        Flops planned;
        // A reply puts the server's figure back, but never in app_info.xml.
        Flops today_after_reply;
        Flops planned_after_reply;
    };
    struct BoundRequest;

    const FlopsValues& flops_of(const Task& task) const;
    const FlopsValues& flops_after_move(const Task& task) const;
    void keep_limit(const Task& task, Keep keep, BoundRequest& request) const;

    const Project& project_;
    std::vector<FlopsValues> by_version_;
    std::unordered_map<std::size_t, FlopsValues> by_workunit_;  // those that have their own
    std::vector<Ops> bounds_;                                   // as planned, by workunit
    std::unordered_map<const Task*, std::size_t> moves_;
    std::vector<MinLimit> required_;
};

}  // namespace retime::plan
