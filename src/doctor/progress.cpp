// Tasks that have stopped getting anywhere, and tasks that will not be done by their deadline.
#include <fmt/core.h>

#include <cmath>

#include "checks.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/limits.hpp"

namespace retime::doctor {
namespace {

using std::chrono::hours;

// Many apps report seldom, or not at all while they write their results.
constexpr Seconds shortest_stall = hours{1};

// The server's estimate may be far too long, so only this much of it excuses a quiet spell.
constexpr Seconds longest_excuse = hours{6};

constexpr std::size_t runs_to_go_by = 5;

bool is_paused_by_user(const Project& project, const Task& task) {
    return task.suspended || project.suspended;
}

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
        return fmt::format("it has run for {} and shows no progress; {} like it took at most {}",
                           duration_text(progress.elapsed), count_of(habit.runs, "task"),
                           duration_text(habit.longest));
    }
    // At its own pace, the whole task would have been done in less time than it has stood still.
    const Seconds patience =
        std::max({shortest_stall, progress.fraction_done_at / progress.fraction_done,
                  std::min(expected, longest_excuse), 2 * habit.longest_quiet_end});
    if (still <= patience) return std::nullopt;
    return fmt::format("it got to {:.0f}% in {}, and has run for {} since without getting further",
                       100 * progress.fraction_done, duration_text(progress.fraction_done_at),
                       duration_text(still));
}

std::string command_for(const Project& project, const Task& task, std::string_view operation) {
    return fmt::format("boinccmd --task {} {} {}", shell_word(project.url), shell_word(task.name),
                       operation);
}

std::string on_card(const std::optional<CardId>& card) {
    return card ? " on " + to_string(*card) : "";
}

// The rest of its run time, once it has run long enough for its pace to tell.
std::optional<Seconds> time_left_by_progress(const Task& task) {
    if (!task.progress) return std::nullopt;
    const Progress& progress = *task.progress;
    const auto whole = plan::projected_time(progress);
    const bool tells =
        progress.elapsed >= Seconds{300} &&
        (progress.fraction_done >= plan::credible_fraction || progress.elapsed >= hours{6});
    return whole && tells ? std::optional{*whole - progress.elapsed} : std::nullopt;
}

// A task in the queue of some set of cards.
struct QueuedWork {
    WallTime deadline;
    Seconds time;  // for which it keeps all of them busy, if the work could be spread evenly
    const Project* project = nullptr;
    bool is_learnt = false;
};

class ProgressCheck {
public:
    ProgressCheck(const DoctorInput& input, Findings& findings)
        : input_(input), findings_(findings) {}

    void add(const Project& project) {
        const std::vector<plan::RunTimes> all_times =
            plan::typical_times(input_.host(), project, input_.speeds, input_.edit_history);
        auto next = all_times.begin();
        std::map<std::size_t, Lateness> late;  // by version
        for (const Task& task : project.tasks) {
            const plan::RunTimes* times =
                next != all_times.end() && next->task == &task ? &*next++ : nullptr;
            if (task.finished || is_paused_by_user(project, task)) continue;
            const bool ends = project.versions[task.version].has_time_limit &&
                              !(task.progress && task.progress->is_sporadic);
            if (!ends || report_stall(project, task, times) || task.deadline == WallTime{})
                continue;
            if (!add_if_late(project, task, times, late[task.version]) && times != nullptr) {
                add_to_queue(project, task, *times);
            }
        }
        for (const auto& [version, lateness] : late) {
            report_late(project, project.versions[version], lateness);
        }
    }

    // Even in the best order, which is the earliest deadline first.
    void report_full_queues() {
        for (auto& [cards, queue] : queues_) {
            std::ranges::sort(queue, {}, &QueuedWork::deadline);
            Seconds sure{};  // an estimate that no real task has borne out counts for half
            Seconds likely{};
            std::optional<Finding> finding;
            for (const QueuedWork& work : queue) {
                likely += work.time;
                sure += work.is_learnt ? work.time / 1.1 : work.time / 2;
                const Seconds left = work.deadline - input_.now;
                if (sure <= left) continue;
                finding = full_queue(cards, *work.project, likely, left);
            }
            if (finding) findings_.push_back(std::move(*finding));
        }
    }

private:
    struct Lateness {
        std::vector<std::string> evidence;
        const Task* first = nullptr;
        std::set<CardId> slow_cards;  // where some would be late, that would be in time elsewhere
        bool is_certain = false;      // not only if a task lands on such a card
    };

    bool report_stall(const Project& project, const Task& task, const plan::RunTimes* times) {
        if (!task.progress) return false;
        Seconds expected =
            project.workunits[task.workunit].estimate / project.resources_of(task).flops.value;
        const auto card = present_card(project, task);
        if (times != nullptr && card && times->on_card.contains(*card)) {
            expected = times->on_card.at(*card);
        }
        const auto evidence = stall_of(project, task, expected);
        if (!evidence) return false;
        findings_.push_back(
            {FindingCode::task_stalled,
             Severity::warning,
             fmt::format("{}: {} seems to have stalled{}", project.name, task.name, on_card(card)),
             fmt::format(
                 "have it start again from its last checkpoint: {}, and ten seconds later {}",
                 command_for(project, task, "suspend"), command_for(project, task, "resume")),
             {*evidence},
             {"if it stalls again, give it up: " + command_for(project, task, "abort")},
             project.url + ' ' + task.name});
        return true;
    }

    // Whether it will be late wherever it runs, even with a card to itself from now on.
    bool add_if_late(const Project& project, const Task& task, const plan::RunTimes* times,
                     Lateness& lateness) const {
        const Seconds left = task.deadline - input_.now;
        const auto present = present_card(project, task);
        const auto note = [&](std::string text) {
            if (lateness.first == nullptr) lateness.first = &task;
            lateness.evidence.push_back(fmt::format("{} {}", task.name, text));
        };
        if (left <= Seconds{}) {
            note(fmt::format("was due {} ago", duration_text(-left)));
            return lateness.is_certain = true;
        }
        const auto by_progress = time_left_by_progress(task);
        if (by_progress && *by_progress > left) {
            note(fmt::format("is {:.0f}% done after {}{}, so it needs {} more, and is due in {}",
                             100 * task.progress->fraction_done,
                             duration_text(task.progress->elapsed), on_card(present),
                             duration_text(*by_progress), duration_text(left)));
            return lateness.is_certain = true;
        }
        if (by_progress || times == nullptr) return false;

        const auto [fastest, slowest] = std::ranges::minmax_element(
            times->on_card, {}, &std::pair<const CardId, Seconds>::second);
        const auto card = present && times->on_card.contains(*present) ? *present : slowest->first;
        const double share_left = share_left_of(task);
        const Seconds needed = times->on_card.at(card) * share_left;
        if (needed <= left) return false;
        note(fmt::format(
            "needs about {} on {}, by {}, and is due in {}", duration_text(needed), to_string(card),
            times->samples > 0 ? "earlier tasks" : "the project's estimate", duration_text(left)));
        const bool fits_elsewhere = fastest->second * share_left <= left;
        if (fits_elsewhere) lateness.slow_cards.insert(card);
        const bool is_certain = present || !fits_elsewhere;
        lateness.is_certain = lateness.is_certain || is_certain;
        return is_certain;
    }

    static double share_left_of(const Task& task) {
        return task.progress ? 1 - std::clamp(task.progress->fraction_done, 0.0, 1.0) : 1;
    }

    void add_to_queue(const Project& project, const Task& task, const plan::RunTimes& times) {
        std::vector<CardId> cards;
        double tasks_a_second = 0;
        for (const auto& [card, time] : times.on_card) {
            cards.push_back(card);
            tasks_a_second += 1 / time.count();
        }
        const double gpus = project.resources_of(task).gpus;
        const double share = gpus > 0 && gpus < 1 ? 1 / std::floor(1 / gpus + 1e-6) : gpus;
        Seconds time{share_left_of(task) * share / tasks_a_second};
        if (const auto left = time_left_by_progress(task)) time = std::min(time, *left);
        queues_[cards].push_back({task.deadline, time, &project, times.samples > 0});
    }

    void report_late(const Project& project, const AppVersion& version, const Lateness& lateness) {
        if (lateness.first == nullptr) return;
        const std::size_t count = lateness.evidence.size();
        Finding finding{.code = FindingCode::deadline_at_risk,
                        .message = fmt::format(
                            "{}: {} of {} {} miss {}", project.name,
                            count == 1 ? "task " + lateness.first->name : count_of(count, "task"),
                            label_of(version), lateness.is_certain ? "will probably" : "may",
                            count == 1 ? "its deadline" : "their deadlines"),
                        .evidence = first_few(lateness.evidence),
                        .subject = subject_of(project, version)};
        std::string rules;
        std::vector<std::string> cards;
        for (const CardId card : lateness.slow_cards) {
            rules += boinc::rule_text({project.url, version.app, card});
            cards.push_back(to_string(card));
        }
        finding.remedy =
            "a late task may earn nothing, and no time limit can help. If the project does not "
            "take "
            "late results, free the card with " +
            command_for(project, *lateness.first, "abort");
        if (!cards.empty()) {
            finding.message += " on " + listed(cards);
            finding.more_remedies = {std::move(finding.remedy)};
            finding.remedy = fmt::format(
                "a faster card would be in time. To start them only there, put this among the "
                "<options> in {} and run boinccmd --read_cc_config: {}",
                cc_config_path(input_), rules);
        }
        findings_.push_back(std::move(finding));
    }

    static Finding full_queue(const std::vector<CardId>& cards, const Project& project,
                              Seconds work, Seconds left) {
        std::vector<std::string> names;
        names.reserve(cards.size());
        for (const CardId card : cards) names.push_back(to_string(card));
        return {.code = FindingCode::deadline_at_risk,
                .message = fmt::format(
                    "more work is queued for {} than can be done by its deadlines", listed(names)),
                .remedy = fmt::format(
                    "run boinccmd --project {} nomorework until the queue is shorter, and store "
                    "fewer days of work in BOINC's computing preferences",
                    shell_word(project.url)),
                .evidence = {fmt::format("about {} of work is due within {}", duration_text(work),
                                         duration_text(left))},
                .subject = listed(names)};
    }

    const DoctorInput& input_;
    Findings& findings_;
    std::map<std::vector<CardId>, std::vector<QueuedWork>> queues_;
};

}  // namespace

void check_progress(const DoctorInput& input, Findings& findings) {
    ProgressCheck check{input, findings};
    for (const Project& project : input.host().projects) {
        if (!input.policy.for_project(project).ignore) check.add(project);
    }
    check.report_full_queues();
}

}  // namespace retime::doctor
