// Keeping tasks from starting, or from reaching their limits, while a restart is awaited.
#include <algorithm>

#include "restart.hpp"
#include "retime/plan/resume_order.hpp"

namespace retime::restart {
namespace {

bool is_running(const client::ClientState& state, const TaskId& id) {
    const auto task = std::ranges::find(state.active, id, &client::ActiveTask::id);
    return task != state.active.end() && task->in_memory && task->scheduled;
}

}  // namespace

void Restart::hold(const client::ClientState& state, const plan::Hold& hold) {
    // A task cannot be let go by itself, as it must find its card free.
    const auto is_still_wanted = [&](const TaskId& task) { return hold.suspended.contains(task); };
    if (open_ &&
        (hold.empty() || !std::ranges::all_of(open_->journal.suspended_by_us, is_still_wanted))) {
        return finish();
    }
    if (hold.empty()) return;
    begin(state);

    std::vector<TaskId> waiting;
    std::vector<TaskId> running;
    for (const TaskId& task : hold.suspended) {
        if (is_running(state, task)) {
            running.push_back(task);  // perhaps again, as the user may have resumed it
        } else if (!std::ranges::binary_search(open_->journal.suspended_by_us, task)) {
            waiting.push_back(task);
        }
    }
    // First these, so that no task takes the place of one that is paused.
    if (!std::ranges::equal(hold.excluded, open_->journal.excluded_by_us)) {
        const std::vector<ExcludeGpu> rules(hold.excluded.begin(), hold.excluded.end());
        if (!rules.empty()) record([&](Journal& journal) { journal.excluded_by_us = rules; });
        client_.read_config({rules});
        if (rules.empty()) record([&](Journal& journal) { journal.excluded_by_us.clear(); });
    }
    suspend(waiting);
    if (running.empty()) return;

    std::vector<GpuAssignment> paused = client::gpu_assignments_of(state.host(), state.active);
    const auto is_another_task = [&](const GpuAssignment& one) {
        return std::ranges::count(running, one.task) == 0;
    };
    std::erase_if(paused, is_another_task);
    for (const ResumeStep& step : open_->journal.resume_order) {
        std::ranges::copy_if(step.assignments, std::back_inserter(paused), is_another_task);
    }
    record([&](Journal& journal) {
        journal.resume_order = plan::plan_resume_order(state.host(), std::move(paused));
        for (const TaskId& task : running) {
            std::erase(journal.paused_by_us, task);
            journal.paused_by_us.push_back(task);
        }
        journal.tasks_paused_at = journal.tasks_paused_at.value_or(clock_.now());
    });
    suspend(running);
}

void Restart::leave_waiting() {
    if (open_ && !open_->journal.is_waiting) {
        record([](Journal& journal) { journal.is_waiting = true; });
    }
    open_.reset();
}

}  // namespace retime::restart
