#include "unsaved_work.hpp"

#include <algorithm>
#include <cmath>

#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

constexpr Seconds any_moment{1};

void foresee_checkpoints(const Progress& progress, UnsavedWork& work) {
    if (!progress.checkpoint_period || progress.on_stop != OnStop::returns_to_checkpoint) return;
    const Seconds period = *progress.checkpoint_period;
    const bool is_overdue = work.unsaved > period * 1.25 + Seconds{5};
    if (is_overdue) return;
    Seconds next = period - work.unsaved;
    if (!progress.checkpoint_period_is_sure) {
        // The true period may be any part of this one. Guessing that we are half way through it
        // at most doubles the loss, and a guess is not worth holding to for long.
        if (work.unsaved > std::chrono::minutes{30}) return;
        next = std::min(next, std::max(work.unsaved, Seconds{30}));
    }
    work.next_checkpoint = std::max(next, any_moment);
    work.period = work.unsaved + *work.next_checkpoint;
}

std::vector<CardId> cards_of(const Project& project, const Task& task) {
    const auto card = present_card(project, task);
    return card ? std::vector{*card} : std::vector<CardId>{};
}

// When it will last have saved its work, as of `time`. The task that follows it on its card starts
// with nothing to lose.
Seconds last_saved(const UnsavedWork& work, Seconds time) {
    if (work.loses_nothing) return time;
    if (work.is_paused) return -work.unsaved;
    const auto latest = [&](Seconds first) {
        if (!work.next_checkpoint) return first;
        return first + std::floor((time - first) / work.period) * work.period;
    };
    if (work.end && *work.end <= time && !work.abort) return latest(*work.end);
    if (work.next_checkpoint && *work.next_checkpoint <= time) return latest(*work.next_checkpoint);
    return -work.unsaved;
}

std::optional<Moment> moment_at(Seconds time, std::span<const UnsavedWork> tasks,
                                Seconds pause_left) {
    Moment moment{time};
    for (const UnsavedWork& work : tasks) {
        const Seconds runs_until = work.abort && !work.is_paused
                                       ? std::clamp(*work.abort - time_to_stop, Seconds{}, time)
                                       : time;
        const Seconds saved = last_saved(work, runs_until);
        moment.cost += time - saved;

        const bool would_break_cap = work.is_capped && time - saved > work.max_loss;
        if (!work.is_paused && runs_until == time && !would_break_cap) continue;
        // It must be paused: just after its checkpoint if it has a cap, else at the last moment.
        const Seconds paused_at = work.is_paused   ? Seconds{}
                                  : work.is_capped ? std::max(saved, Seconds{})
                                                   : runs_until;
        if (work.is_capped && paused_at - saved > work.max_loss) return std::nullopt;
        if (time - paused_at > pause_left) return std::nullopt;
        if (paused_at == Seconds{}) moment.to_pause_now.push_back(&work);
    }
    return moment;
}

std::set<Seconds> foreseen_times(std::span<const UnsavedWork> tasks) {
    constexpr int checkpoints_ahead = 3;  // periods drift too much to count on more
    std::set<Seconds> times{Seconds{}};
    for (const UnsavedWork& work : tasks) {
        if (work.end && !work.abort) times.insert(*work.end);
        for (int i = 0; work.next_checkpoint && i < checkpoints_ahead; ++i) {
            // Just after it, whatever the rounding.
            times.insert(*work.next_checkpoint + i * work.period + Seconds{1e-3});
        }
    }
    return times;
}

}  // namespace

std::vector<UnsavedWork> unsaved_work(const Host& host, const ClientFacts& client,
                                      const Policy& limits) {
    std::vector<UnsavedWork> all;
    for (const Project& project : host.projects) {
        const Policy& own = limits.for_project(project);
        for (const Task& task : project.tasks) {
            if (task.finished || !task.progress) continue;
            const Progress& progress = *task.progress;
            const TaskId id{project.url, task.name};
            const auto paused = client.paused.find(id);
            // The user may have resumed it.
            const bool is_paused = paused != client.paused.end() && !progress.is_executing;
            if (!progress.in_this_process && !is_paused) continue;

            UnsavedWork& work = all.emplace_back(
                UnsavedWork{.task = id,
                            .gpus = project.resources_of(task).gpus,
                            .cards = is_paused ? paused->second : cards_of(project, task),
                            .is_paused = is_paused,
                            .unsaved = progress.unsaved(),
                            .has_checkpointed =
                                progress.saved > Seconds{} && progress.on_stop != OnStop::loses_all,
                            .loses_nothing = progress.on_stop == OnStop::loses_nothing,
                            .max_loss = own.max_loss,
                            .is_capped = own.max_loss_is_set});
            if (is_paused || !progress.is_executing) continue;
            if (work.is_capped) work.max_loss -= std::min(time_to_pause, work.max_loss / 5);
            foresee_checkpoints(progress, work);
            if (const auto total = projected_time(progress)) {
                work.end = std::max(*total - progress.elapsed, any_moment);
            }
        }
    }
    std::ranges::stable_sort(all, std::greater{}, &UnsavedWork::unsaved);
    return all;
}

std::optional<Moment> cheapest_moment(std::span<const UnsavedWork> tasks, Seconds pause_left,
                                      const std::function<bool(Seconds)>& is_in_reach) {
    // A later moment must be clearly cheaper. We always see a checkpoint a little late, so the
    // same moment one period on would otherwise win every time.
    const Seconds lateness = Seconds{3} * static_cast<double>(tasks.size());
    std::optional<Moment> best;
    for (const Seconds time : foreseen_times(tasks)) {
        if (!is_in_reach(time)) continue;
        auto moment = moment_at(time, tasks, pause_left);
        if (moment && (!best || moment->cost * 1.1 + lateness < best->cost)) {
            best = std::move(moment);
        }
    }
    return best;
}

}  // namespace retime::plan
