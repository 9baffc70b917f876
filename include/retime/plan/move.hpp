// Which tasks to give to another version of their app, and their limits there.
#pragma once

#include "retime/model/compatibility.hpp"
#include "retime/plan/planner.hpp"

namespace retime::plan {

struct MoveRequest {
    std::string project;
    std::string app;
    std::string from;  // plan classes; "cpu" stands for none
    std::string to;
    std::optional<std::size_t> count;
    std::string pattern = "*";
};

// How a user names a version's plan class.
std::string class_of(const AppVersion& version);

struct MoveTarget {
    const Project& project;
    std::size_t version;  // the newest usable one of the class asked for
};

// Throws if the request names what is not there, or a target that could not run the tasks.
MoveTarget find_move_target(const Host& host, const MoveRequest& request, const CompatTable& table);

// A moved task's limit gets no shorter, and has the policy's headroom on every card that it can
// now be given. Nothing else changes, but for what keeps running tasks' limits as they are.
Plan make_move_plan(const Host& host, const MoveRequest& request, const MoveTarget& target,
                    const Speeds& speeds, const EditHistory& edit_history, const Policy& policy,
                    WallTime now);

}  // namespace retime::plan
