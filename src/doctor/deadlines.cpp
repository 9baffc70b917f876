// Tasks that will not be done by their deadline: alone, on a slow card, or behind too many others.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "checks.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/limits.hpp"

namespace retime::doctor {
namespace {

using std::chrono::hours;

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
            if (task.finished || task.suspended || project.suspended) continue;
            const bool ends = project.versions[task.version].has_time_limit &&
                              !(task.progress && task.progress->is_sporadic);
            if (!ends) continue;
            // A stalled task's pace says nothing, and its own finding has the remedy.
            if (auto stall = check_stall(input_, project, task, times)) {
                findings_.push_back(std::move(*stall));
                continue;
            }
            if (task.deadline == WallTime{}) continue;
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
            "a late task may earn no credit. If the project takes no late results, give up the "
            "first with " +
            task_command(input_, project, *lateness.first, "abort");
        if (!cards.empty()) {
            finding.message += " on " + listed(cards);
            finding.more_remedies = {std::move(finding.remedy)};
            finding.remedy = fmt::format(
                "a faster card would be in time. To start the tasks only there, put {} among the "
                "<options> in {}, and run {}",
                rules, cc_config_path(input_), reread_command(input_));
        }
        findings_.push_back(std::move(finding));
    }

    Finding full_queue(const std::vector<CardId>& cards, const Project& project, Seconds work,
                       Seconds left) const {
        std::vector<std::string> names;
        names.reserve(cards.size());
        for (const CardId card : cards) names.push_back(to_string(card));
        return {.code = FindingCode::deadline_at_risk,
                .message = fmt::format("more work is queued for {} than can be done in time, so "
                                       "some tasks will miss their deadlines",
                                       listed(names)),
                .remedy = fmt::format("stop new tasks with {} until the queue is shorter, and "
                                      "store fewer days of work in BOINC's computing preferences",
                                      project_command(input_, project, "nomorework")),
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
