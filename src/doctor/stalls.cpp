// Tasks that have stopped getting anywhere.
#include <fmt/core.h>

#include <algorithm>

#include "checks.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/limits.hpp"

namespace retime::doctor {
namespace {

// Many apps report seldom, or not at all while they write their results.
constexpr Seconds shortest_stall = std::chrono::hours{1};

// The server's estimate may be far too long, so only this much of it excuses a quiet spell.
constexpr Seconds longest_excuse = std::chrono::hours{6};

constexpr double nearly_done = 0.99;
constexpr std::size_t runs_to_go_by = 5;

// What the finished tasks of its version have shown to be normal, scaled up to this task's size.
struct Habit {
    std::size_t runs = 0;
    Seconds longest{};
    Seconds longest_quiet_end{};
};

Habit habit_of(const Project& project, const Task& task) {
    const std::string key = key_of(project.versions[task.version]);
    const Ops size = project.workunits[task.workunit].estimate;
    Habit habit;
    for (const TaskRun& run : project.runs) {
        if (run.outcome != TaskOutcome::succeeded || run.version != key ||
            run.estimate.value <= 0 || run.card != present_card(project, task)) {
            continue;
        }
        const double scale = std::max(size.value / run.estimate.value, 1.0);
        ++habit.runs;
        habit.longest = std::max(habit.longest, run.elapsed * scale);
        habit.longest_quiet_end =
            std::max(habit.longest_quiet_end, (run.elapsed - run.fraction_done_at) * scale);
    }
    return habit;
}

// The evidence, if it has stalled. `expected` is its whole run time.
std::optional<std::string> stall_of(const Project& project, const Task& task, Seconds expected) {
    const Progress& progress = *task.progress;
    const Seconds still = progress.elapsed - progress.fraction_done_at;
    if (progress.elapsed < shortest_stall) return std::nullopt;
    const Habit habit = habit_of(project, task);
    if (progress.fraction_done <= 0) {
        if (habit.runs < runs_to_go_by || progress.elapsed < 4 * habit.longest) return std::nullopt;
        return fmt::format(
            "the task has run for {} and shows no progress; {} like it took at most {}",
            duration_text(progress.elapsed), count_of(habit.runs, "task"),
            duration_text(habit.longest));
    }
    // Some apps jump to 1% or 100% at once, and stay there for the whole task.
    const bool is_midway =
        progress.fraction_done >= plan::credible_fraction && progress.fraction_done < nearly_done;
    const Seconds excuse = is_midway ? std::min(expected, longest_excuse) : 2 * expected;
    // At its own pace, the whole task would have been done in less time than it has stood still.
    const Seconds patience =
        std::max({shortest_stall, progress.fraction_done_at / progress.fraction_done, excuse,
                  2 * habit.longest_quiet_end});
    if (still <= patience) return std::nullopt;
    return fmt::format(
        "the task got to {:.0f}% in {}, and has run for {} since without getting further",
        100 * progress.fraction_done, duration_text(progress.fraction_done_at),
        duration_text(still));
}

}  // namespace

std::optional<Finding> check_stall(const DoctorInput& input, const Project& project,
                                   const Task& task, const plan::RunTimes* times) {
    if (!task.progress) return std::nullopt;
    const auto card = present_card(project, task);
    const Seconds expected =
        times != nullptr && card && times->on_card.contains(*card)
            ? times->on_card.at(*card)
            : project.workunits[task.workunit].estimate / project.resources_of(task).flops.value;
    const auto evidence = stall_of(project, task, expected);
    if (!evidence) return std::nullopt;
    const auto command = [&](std::string_view operation) {
        return task_command(input, project, task, operation);
    };
    return Finding{
        .code = FindingCode::task_stalled,
        .message = fmt::format("{}: task {} seems to have stalled{}, and may never finish",
                               project.name, task.name, card ? " on " + to_string(*card) : ""),
        .remedy = fmt::format(
            "to send the task back to its last checkpoint, run {}, and ten seconds later {}",
            command("suspend"), command("resume")),
        .evidence = {*evidence},
        .more_remedies = {"if the task stalls again, give it up with " + command("abort")},
        .subject = project.url + ' ' + task.name};
}

}  // namespace retime::doctor
