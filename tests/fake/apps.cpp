// Started tasks: how they run, checkpoint, quit and end.
#include <fmt/core.h>

#include <cmath>

#include "fake/boinc.hpp"

namespace retime::fake {
namespace {

constexpr std::size_t jobs_logged = 100;
constexpr Seconds backoff_after_failure{60};

// The client takes a very short limit for a server's mistake.
Seconds limit_of(Ops bound, Flops flops) {
    const Seconds limit = bound / flops;
    return limit < Seconds{120} ? Seconds{12 * 3600} : limit;
}

Seconds last_checkpoint(const CheckpointHabit& habit, Seconds elapsed) {
    if (!habit.first || elapsed < *habit.first) return {};
    if (!habit.period) return *habit.first;
    return *habit.first + *habit.period * std::floor((elapsed - *habit.first) / *habit.period);
}

// It jumps up to an overrun, and falls slowly.
double next_dcf(double dcf, double ratio) {
    const double surprise = ratio / dcf;
    const double weight = surprise > 1.1 ? 1 : surprise < 0.1 ? 0.01 : 0.1;
    return std::clamp(std::lerp(dcf, ratio, weight), 0.01, 100.0);
}

}  // namespace

// The limit is worked out here and nowhere else: at a task's first start, and at the client's.
FakeBoinc::Slot& FakeBoinc::make_slot(const Project& project, const Task& task) {
    std::list<Slot>& slots = process_->slots;
    int number = 0;
    while (std::ranges::count(slots, number, &Slot::number) > 0) ++number;
    const TaskId id{project.url, task.name};
    TaskRecord& record = records_.at(id);
    if (!task.progress) {
        record.done = record.checkpoint_done = 0;
        record.checkpoint_elapsed = {};
    }
    const Resources& resources = project.resources_of(task);
    const Workunit& workunit = project.workunits[task.workunit];
    return slots.emplace_back(
        Slot{id, &record, resources, number, limit_of(workunit.bound.value, resources.flops.value),
             workunit.estimate / resources.flops.value, record.checkpoint_elapsed});
}

const FakeBoinc::Slot* FakeBoinc::find_slot(const TaskId& task) const {
    if (!process_) return nullptr;
    const auto slot = std::ranges::find(process_->slots, task, &Slot::id);
    return slot == process_->slots.end() ? nullptr : &*slot;
}

std::optional<Seconds> FakeBoinc::limit_in_force(const TaskId& task) const {
    const Slot* slot = find_slot(task);
    return slot != nullptr ? std::optional{slot->limit} : std::nullopt;
}

bool FakeBoinc::is_busy(CardId card) const {
    return process_ && std::ranges::any_of(process_->slots, [&](const Slot& slot) {
               return slot.state != AppState::none &&
                      slot.exits_at.value_or(Seconds::max()) > time_ &&
                      slot.resources.vendor == card.vendor &&
                      std::ranges::count(slot.cards, card.device_num) > 0;
           });
}

std::vector<client::ActiveTask> FakeBoinc::active_tasks() const {
    std::vector<client::ActiveTask> tasks;
    if (!is_loaded()) return tasks;
    tasks.reserve(process_->slots.size());
    for (const Slot& slot : process_->slots) {
        client::ActiveTask& task =
            tasks.emplace_back(client::ActiveTask{slot.id, slot.number, slot.pid});
        task.in_memory = slot.is_in_memory();
        task.busy = slot.state == AppState::executing || slot.state == AppState::quitting;
        task.scheduled = slot.is_scheduled;
        task.has_exited =
            slot.state == AppState::none || slot.exits_at.value_or(Seconds::max()) <= time_;
        task.elapsed = slot.elapsed;
        if (!settings.is_rewriting_checkpoints) task.saved = slot.record->checkpoint_elapsed;
        if (!task.has_exited) task.process_age = time_ - slot.launched;
        if (!slot.record->job.is_silent) {
            task.fraction_done = slot.record->done;
        } else if (slot.elapsed > Seconds{60}) {
            task.fraction_done = 1 - std::exp(-slot.elapsed / slot.estimate);
        }
        const auto is_peer = [&](const Card& card) {
            return card.id.vendor == slot.resources.vendor && card.use == CardUse::used;
        };
        if (slot.is_scheduled && std::ranges::count_if(process_->host.cards, is_peer) > 1) {
            task.cards = slot.cards;
        }
    }
    return tasks;
}

void FakeBoinc::run_apps(Seconds until) {
    const Seconds from = std::exchange(time_, until);
    if (!process_) return;
    for (Slot& slot : process_->slots) {
        if (slot.state != AppState::executing || slot.exits_at) continue;
        TaskRecord& record = *slot.record;
        const Seconds left = slot.run_time * (1 - record.done);
        const Seconds step = std::min(until - from, left);
        slot.elapsed += step;
        record.done += step / slot.run_time;
        tally_.busy += step * slot.resources.gpus;
        if (left - step < Seconds{1e-6}) {
            record.done = 1;
            slot.exits_at = from + step;
        }
        const Seconds checkpoint = last_checkpoint(record.job.checkpoints, slot.elapsed);
        if (checkpoint > record.checkpoint_elapsed) {
            record.checkpoint_elapsed = checkpoint;
            record.checkpoint_done = record.done - (slot.elapsed - checkpoint) / slot.run_time;
        }
    }
}

void FakeBoinc::set_contention(double slowdown) {
    const double change = slowdown / std::exchange(contention_, slowdown);
    if (!process_) return;
    for (Slot& slot : process_->slots) {
        if (slot.resources.vendor) slot.run_time *= change;
    }
    if (is_loaded() && process_->phase == Phase::running) plan_next_poll();
}

void FakeBoinc::launch(Slot& slot) {
    if (slot.state == AppState::paused) slot.state = AppState::executing;
    if (slot.state != AppState::none) return;
    TaskRecord& record = *slot.record;
    double slowdown = slot.cards.empty() ? 1 : 0;
    for (const int card : slot.cards) {
        const auto listed = record.job.slowdown.find({*slot.resources.vendor, card});
        slowdown = std::max(slowdown, listed == record.job.slowdown.end() ? 1 : listed->second);
    }
    if (record.cards.empty() || record.cards.back() != slot.cards)
        record.cards.push_back(slot.cards);
    slot.state = AppState::executing;
    slot.pid = ++last_pid_;
    slot.launched = time_;
    slot.run_time = record.job.work * slowdown * (slot.resources.vendor ? contention_ : 1);
    slot.elapsed = record.checkpoint_elapsed;
    slot.exits_at.reset();
}

// A GPU app always has to quit. A CPU app stays in memory unless it has checkpointed.
void FakeBoinc::preempt(Slot& slot) {
    if (!slot.is_in_memory() || slot.exits_at) return;
    const bool may_leave =
        slot.record->checkpoint_elapsed > Seconds{0} && !settings.leaves_apps_in_memory;
    if (slot.resources.vendor || may_leave) return tell_to_quit(slot);
    slot.state = AppState::paused;
}

void FakeBoinc::tell_to_quit(Slot& slot) {
    discard_unsaved_work(slot);
    slot.state = AppState::quitting;
    slot.exits_at = time_ + slot.record->job.time_to_quit;
}

void FakeBoinc::discard_unsaved_work(Slot& slot) {
    TaskRecord& record = *slot.record;
    const OnStop on_stop = record.job.checkpoints.on_stop;
    if (on_stop == OnStop::loses_nothing) return;
    const double kept = on_stop == OnStop::loses_all ? 0 : record.checkpoint_done;
    const Seconds lost = slot.run_time * (std::exchange(record.done, kept) - kept);
    record.discarded += lost;
    if (slot.resources.vendor) {
        tally_.discarded += lost * slot.resources.gpus;
    } else {
        tally_.discarded_on_cpus += lost;
    }
}

void FakeBoinc::poll_apps() {
    for (auto next = process_->slots.begin(); next != process_->slots.end();) {
        Slot& slot = *next++;
        const bool has_exited = slot.exits_at && *slot.exits_at <= time_;
        if (slot.state == AppState::quitting && has_exited) {
            slot.state = AppState::none;
            reschedule();
        } else if (slot.state == AppState::executing && has_exited) {
            const Job& job = slot.record->job;
            const bool fails = std::ranges::count(slot.cards, job.fails_on) > 0;
            end_task(TaskId{slot.id}, fails ? 1 : job.exit_status);
        } else if (slot.state == AppState::executing && slot.elapsed > slot.limit) {
            note(fmt::format("Aborting task {}: exceeded elapsed time limit {:.2f}", slot.id.name,
                             slot.limit.count()));
            tally_.spent_on_aborted +=
                slot.elapsed * (slot.resources.vendor ? slot.resources.gpus : 1);
            end_task(TaskId{slot.id}, exit_time_limit_exceeded);
        }
    }
}

void FakeBoinc::end_task(const TaskId& id, int exit_status) {
    const Slot* slot = find_slot(id);
    const TaskEnd end{exit_status, slot != nullptr ? slot->elapsed : Seconds{}, now()};
    process_->slots.remove_if([&](const Slot& other) { return &other == slot; });
    records_.at(id).end = end;
    ++(exit_status == 0                          ? tally_.finished
       : exit_status == exit_time_limit_exceeded ? tally_.aborted
                                                 : tally_.failed);
    with_task(process_->host, id, [&](Project& project, Task& task) {
        task.finished = true;
        task.end = end;
        if (exit_status != 0) {
            process_->next_calls[project.url] = time_ + backoff_after_failure;
            return;
        }
        const Ops estimate = project.workunits[task.workunit].estimate;
        const Flops flops = project.resources_of(task).flops.value;
        std::deque<LoggedJob>& jobs = job_logs_[project.url];
        jobs.push_back({estimate, flops, end.elapsed, task.name, end.at});
        if (jobs.size() > jobs_logged) jobs.pop_front();
        if (project.uses_dcf) {
            project.dcf.value = next_dcf(project.dcf.value, end.elapsed / (estimate / flops));
        }
    });
    note(fmt::format("Computation for task {} finished", id.name));
    process_->must_save = true;
    reschedule();
}

void FakeBoinc::plan_next_poll() {
    const Process& process = *process_;
    const auto poll_at = [&](Seconds time) {
        if (time > time_) poll_by(time);
    };
    poll_by(process.next_scheduling);
    poll_at(process.started + process.config.start_delay);
    if (process.call) poll_at(process.call->ends);
    for (const auto& [activity, timed] : process.timed_modes) poll_at(timed.until);
    for (const Slot& slot : process.slots) {
        if (slot.state == AppState::quitting) poll_by(*slot.exits_at);
        if (slot.state != AppState::executing) continue;
        poll_by(time_ +
                std::min(slot.run_time * (1 - slot.record->done), slot.limit - slot.elapsed));
    }
}

}  // namespace retime::fake
