#include "retime/plan/limits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace retime::plan {
namespace {

constexpr Seconds shortest_limit{120};
constexpr Seconds replacement_limit = std::chrono::hours{12};

Ops bound_for(const MinLimit& demand) {
    Ops bound{std::ceil((demand.limit * demand.flops).value)};
    while (bound / demand.flops < demand.limit) {
        bound.value =
            std::ceil(std::nextafter(bound.value, std::numeric_limits<double>::infinity()));
    }
    return bound;
}

}  // namespace

Seconds effective_limit(Ops bound, Flops flops) {
    const Seconds limit = bound / flops;
    return limit < shortest_limit ? replacement_limit : limit;
}

Ops least_bound(Ops current, std::span<const MinLimit> demands) {
    // Meeting one demand can push another over the 120 s cliff. A demand that was met by raising
    // stays met, so this ends after at most one step for each.
    Ops bound = current;
    for (;;) {
        const auto unmet = std::ranges::find_if(demands, [&](const MinLimit& demand) {
            return effective_limit(bound, demand.flops) < demand.limit;
        });
        if (unmet == demands.end()) return bound;
        bound = bound_for(*unmet);
    }
}

}  // namespace retime::plan
