// The order in which to resume tasks so that the client puts each on the card that it was on.
#pragma once

#include <vector>

#include "retime/model/journal.hpp"

namespace retime::plan {

// False if the configuration on disk no longer allows the task its present cards, beside `others`.
bool can_return(const Host& host, const GpuAssignment& assignment,
                const std::vector<GpuAssignment>& others);

// Assumes that every other GPU task is suspended meanwhile. The client gives a task the lowest
// card with room, so where such a card comes before the task's own, its wave hides that card.
std::vector<ResumeStep> plan_resume_order(const Host& host, std::vector<GpuAssignment> assignments);

}  // namespace retime::plan
