// Which tasks to give to another version of their app, and their limits there.
#pragma once

#include <set>

#include "retime/model/installation.hpp"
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

// Why a version could not be given tasks, if it could not. `forbidden` are the words that
// cc_config.xml bans from plan classes.
std::optional<std::string> why_unusable(const Host& host, const Project& project,
                                        const AppVersion& version,
                                        const Installations& installations,
                                        const std::set<std::string>& forbidden);

// The two ends of a move.
struct Route {
    const Project& project;
    std::size_t target;  // the newest usable version of the class asked for
};

// Throws if the request names what is not there, or a target that could not run the tasks.
Route find_route(const Host& host, const MoveRequest& request, const Installations& installations,
                 const std::set<std::string>& forbidden);

// A moved task's limit gets no shorter, and has the policy's headroom on every card that it can
// now be given. Nothing else changes, but for what keeps running tasks' limits as they are.
Plan make_move_plan(const Host& host, const MoveRequest& request, const Route& route,
                    const Speeds& speeds, const EditHistory& edit_history, const Policy& policy,
                    WallTime now);

}  // namespace retime::plan
