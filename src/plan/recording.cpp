#include "retime/plan/recording.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

// From 8.2 invented progress keeps to the estimate that the task started with, so after a reply it
// fits no flops on file.
bool follows_an_old_estimate(const Project& project, const Task& task, const TaskRun* run) {
    const Progress& progress = *task.progress;
    const Seconds elapsed = progress.elapsed;
    const double done = progress.fraction_done;
    if (progress.fraction_saved > 0 || elapsed <= InventedProgress::begins_after || done <= 0) {
        return false;
    }
    const Seconds estimate = InventedProgress::of(project, task).estimate;
    // Until then the curve is much like real progress, and does no harm.
    const bool is_overrunning = elapsed > estimate;

    if (run && run->fraction_done > 0) {
        // Two points that are far enough apart lie on one such curve only if it is the client's.
        if (!is_overrunning || elapsed <= run->fraction_done_at * 1.05) return false;
        const auto curve = InventedProgress::through(run->fraction_done_at, run->fraction_done);
        // Early on the curve is nearly straight, as is a slow card's real progress.
        const double line = run->fraction_done * (elapsed / run->fraction_done_at);
        return curve.fits(elapsed, done) &&
               std::abs(curve.at(elapsed) - done) * 10 < std::abs(line - done);
    }
    if (run) {
        const Workunit& workunit = project.workunits[task.workunit];
        const Seconds first = run->limit * (workunit.estimate.value / workunit.bound.value.value);
        if (InventedProgress{first}.fits(elapsed, done)) return true;
    }
    // The old figure is unknown, but is seldom far from today's.
    constexpr double greatest_change = 2;
    return is_overrunning && done >= InventedProgress{estimate * greatest_change}.at(elapsed) &&
           done <= InventedProgress{estimate / greatest_change}.at(elapsed) + 1e-6;
}

// Whether so much of the task ran out of our sight that it may have been on another card.
bool ran_unseen(const Progress& progress, Seconds seen_before) {
    const Seconds unseen =
        progress.elapsed - progress.in_this_process.value_or(progress.elapsed) - seen_before;
    return unseen > std::max(Seconds{60}, progress.elapsed * 0.1);
}

TaskRun first_sight(const Project& project, const Task& task, const std::vector<Card>& cards) {
    const AppVersion& version = project.versions[task.version];
    TaskRun run{task.name, key_of(version), label_of(version)};
    // Workunits with their own resources share a version, but not a program.
    const Workunit& workunit = project.workunits[task.workunit];
    if (!workunit.own_resources) run.estimate = workunit.estimate;
    if (const auto card = std::ranges::find(cards, present_card(project, task), &Card::id);
        card != cards.end()) {
        run.card = card->id;
        run.card_name = card->name;
    }
    return run;
}

void follow(TaskRun& run, const Project& project, const Task& task, WallTime client_started) {
    const Progress& progress = *task.progress;
    if (run.card != present_card(project, task) || ran_unseen(progress, run.elapsed)) {
        run.card.reset();
    }
    if (progress.fraction_done != run.fraction_done) {
        run.fraction_done = progress.fraction_done;
        run.fraction_done_at = progress.fraction_done_at;
    }
    run.elapsed = progress.elapsed;
    run.has_checkpointed = progress.saved > Seconds{0};
    // A task that has outlived the limit on record must have had a longer one.
    if (run.seen < client_started || run.elapsed > run.limit) {
        run.limit = effective_limit(project.workunits[task.workunit].bound.value,
                                    project.resources_of(task).flops.value);
        run.limit = std::min(run.limit, progress.limit_in_force.value_or(run.limit));
    }
}

// False while the task may still run.
bool conclude(TaskRun& run, const Project& project, const std::map<TaskId, TaskEnd>& reported) {
    const auto task = std::ranges::find(project.tasks, run.task, &Task::name);
    const auto job = std::ranges::find(project.recent_jobs, run.task, &LoggedJob::task);
    const auto report = reported.find({project.url, run.task});
    std::optional<TaskEnd> end;
    if (job != project.recent_jobs.end()) {
        end = {0, job->elapsed};
    } else if (task != project.tasks.end()) {
        if (!task->finished) return false;
        end = task->end;
    } else if (report != reported.end()) {
        end = report->second;
    }
    run.outcome = end ? outcome_of(end->exit_status, end->elapsed) : TaskOutcome::unknown;
    if (!end) return true;
    if (end->elapsed > Seconds{0}) run.elapsed = end->elapsed;
    run.seen = std::max(run.seen, end->at);
    return true;
}

}  // namespace

std::vector<TaskRun> record_runs(Project& project, const std::vector<Card>& cards,
                                 const std::map<TaskId, TaskEnd>& reported, WallTime client_started,
                                 WallTime now) {
    std::vector<TaskRun> changed;
    for (TaskRun& run : project.runs) {
        if (run.outcome == TaskOutcome::running && conclude(run, project, reported)) {
            changed.push_back(run);
        }
    }
    for (Task& task : project.tasks) {
        if (task.finished || !task.progress) continue;
        Progress& progress = *task.progress;
        auto run = std::ranges::find(project.runs, task.name, &TaskRun::task);
        if (follows_an_old_estimate(project, task, run == project.runs.end() ? nullptr : &*run)) {
            progress.fraction_done = 0;
            progress.is_sporadic = false;  // which only real progress can show
        }
        if (progress.in_this_process) {
            if (run == project.runs.end()) {
                run = project.runs.insert(run, first_sight(project, task, cards));
            }
            if (run->outcome != TaskOutcome::running) continue;
            follow(*run, project, task, client_started);
            run->seen = now;
            changed.push_back(*run);
        }
        if (run == project.runs.end()) continue;
        if (run->fraction_done == progress.fraction_done) {
            progress.fraction_done_at = run->fraction_done_at;
        }
        if (run->seen >= client_started) progress.limit_in_force = run->limit;
    }
    return changed;
}

std::vector<RunGroup> group_runs(const Project& project) {
    std::map<std::tuple<std::string, CardId, std::string>, RunGroup> by_card;
    std::set<std::string_view> known;
    for (const TaskRun& run : project.runs) {
        if (!run.card_name.empty()) known.insert(run.task);
        if (!run.card) continue;
        const RunGroup empty{project.url, project.name, run.version_label, run.card, run.card_name};
        by_card.try_emplace({run.version, *run.card, run.card_name}, empty)
            .first->second.runs.push_back(run);
    }
    std::vector<RunGroup> groups;
    groups.reserve(by_card.size() + 1);
    for (auto& entry : by_card) groups.push_back(std::move(entry.second));

    RunGroup logged{project.url, project.name};
    for (const LoggedJob& job : project.recent_jobs) {
        if (known.contains(job.task)) continue;
        logged.runs.push_back({.task = job.task,
                               .estimate = job.estimate,
                               .elapsed = job.elapsed,
                               .outcome = TaskOutcome::succeeded,
                               .seen = job.finished});
    }
    if (!logged.runs.empty()) groups.push_back(std::move(logged));
    return groups;
}

}  // namespace retime::plan
