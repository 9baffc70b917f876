// From a host and its cards' speeds to the changes that protect its tasks. No I/O.
#pragma once

#include "retime/model/edit_history.hpp"
#include "retime/model/plan.hpp"

namespace retime::plan {

struct Policy {
    double headroom = 10;
    double min_headroom = 3;
    bool ignore = false;

    std::string project;           // its URL, where this is one project's policy
    std::vector<Policy> projects;  // those that have their own

    const Policy& for_project(std::string_view url) const;
};

// `speeds` has an entry for every card. Planning again on the result changes nothing, and no
// task's effective limit gets shorter, under our `flops` or the server's.
Plan make_plan(const Host& host, const Speeds& speeds, const EditHistory& edit_history,
               const Policy& policy, WallTime now);

}  // namespace retime::plan
