// The order in which to resume tasks so that the client puts each on the card that it was on.
#pragma once

#include <vector>

#include "retime/model/journal.hpp"

namespace retime::plan {

// False if the configuration on disk no longer allows the task its present cards, beside `others`.
bool can_return(const Host& host, const GpuAssignment& assignment,
                const std::vector<GpuAssignment>& others);

// Assumes that every other GPU task is suspended meanwhile. The client gives a task the lowest
// card with room, so where such a card comes before the task's own, its step excludes that card.
std::vector<ResumeStep> plan_resume_order(const Host& host, std::vector<GpuAssignment> assignments);

// The step at which the project's first task is resumed; the number of steps if none is.
std::size_t first_step_of(const std::string& project, const std::vector<ResumeStep>& steps);

// Of `tasks`, which must all wait until `steps` are done, takes out those that can be held back
// with their project instead, and returns those projects.
std::vector<HeldProject> hold_by_project(const Host& host, const std::vector<ResumeStep>& steps,
                                         std::vector<TaskId>& tasks);

// What keeps the project's waiting tasks off the cards that others are to get, at this step or
// later.
std::vector<ExcludeGpu> rules_for(const HeldProject& project, const std::vector<ResumeStep>& steps,
                                  std::size_t step);

}  // namespace retime::plan
