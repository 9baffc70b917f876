// The client's time limit, and the least bound that gives a wanted one.
#pragma once

#include <span>

#include "retime/model/units.hpp"

namespace retime::plan {

// bound / flops, except that the client turns a limit under 120 s into 12 h.
Seconds effective_limit(Ops bound, Flops flops);

// "While `flops` is in force, the limit must be at least this."
struct MinLimit {
    Flops flops;
    Seconds limit{};
};

// The least bound, not below `current`, that meets every demand at once.
Ops least_bound(Ops current, std::span<const MinLimit> demands);

}  // namespace retime::plan
