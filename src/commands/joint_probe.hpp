// One probe for all of a host's clients. They share the cards, so all of them pause for it.
#pragma once

#include <span>

#include "share.hpp"

namespace retime::commands {

enum class Occasion {
    asked,   // every card, now
    needed,  // the unknown cards, if some client is about to be edited
};

// Leaves each share its `shared_probe`. Gives the reason if a probe was wanted and could not be
// had, as when there are `strays`, which cannot be paused. A client's own troubles are left for the
// command that follows, which will meet them again.
std::optional<Error> probe_jointly(std::span<Share> shares, const Findings& unreachable,
                                   Occasion occasion);

}  // namespace retime::commands
