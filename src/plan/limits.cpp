#include "retime/plan/limits.hpp"

#include <algorithm>

namespace retime::plan {

Seconds effective_limit(Ops bound, Flops flops) {
    constexpr Seconds shortest_limit{120};
    constexpr Seconds replacement_limit = std::chrono::hours{12};
    const Seconds limit = bound / flops;
    return limit < shortest_limit ? replacement_limit : limit;
}

bool has_stalled(const Progress& progress) {
    // Some apps report only now and then.
    constexpr Seconds longest_quiet_spell{600};
    const Seconds still = progress.elapsed - progress.fraction_done_at;
    return progress.fraction_done > 0 &&
           still > std::max(progress.fraction_done_at, longest_quiet_spell);
}

std::optional<Seconds> projected_time(const Progress& progress) {
    if (has_stalled(progress)) return {};
    // Below this, start-up time swamps the pace.
    constexpr double least_telling_fraction = 0.01;
    if (progress.fraction_done < least_telling_fraction || progress.fraction_done > 1) return {};
    return std::max(progress.fraction_done_at / progress.fraction_done, progress.elapsed);
}

bool is_too_close(Seconds time, Seconds limit) {
    constexpr double margin = 1.25;
    return time * margin > limit;
}

}  // namespace retime::plan
