#include "resume_on_gpus.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "retime/plan/resume_order.hpp"
#include "run_modes.hpp"

namespace retime::restart {
namespace {

using client::ActiveTask;

// The client schedules once a second.
constexpr Seconds time_to_start{10};

// It may first sit out its CPU benchmark.
constexpr Seconds time_to_wake{90};

// It saves once a second, which a long queue and a slow disk can stretch.
constexpr Seconds time_to_save{60};

const ActiveTask* find_active(const std::vector<ActiveTask>& active,
                              const GpuAssignment& assignment) {
    const auto found = std::ranges::find(active, assignment.task, &ActiveTask::id);
    return found == active.end() || found->finished ? nullptr : &*found;
}

bool has_resumed(const ActiveTask& task) {
    return task.in_memory && task.scheduled;
}

bool is_held(const Journal& journal, const std::string& project) {
    return std::ranges::count(journal.held_projects, project, &HeldProject::url) > 0;
}

std::set<ExcludeGpu> rules_for_held_projects(const Journal& journal, std::size_t step) {
    std::set<ExcludeGpu> rules;
    for (const HeldProject& project : journal.held_projects) {
        const auto own = plan::rules_for(project, journal.resume_order, step);
        rules.insert(own.begin(), own.end());
    }
    return rules;
}

class Resumer {
public:
    Resumer(client::Client& client, os::Clock& clock, const Journal& journal, Findings& findings,
            std::optional<std::set<ExcludeGpu>> rules_in_force)
        : client_(client),
          clock_(clock),
          journal_(journal),
          findings_(findings),
          suspended_(journal.suspended_by_us.begin(), journal.suspended_by_us.end()),
          rules_in_force_(std::move(rules_in_force)) {
        for (const HeldProject& project : journal.held_projects) held_.insert(project.url);
        // An earlier run may have died with the rules of any step in force.
        const auto has_rules = [](const ResumeStep& step) { return !step.excluded_gpus.empty(); };
        if (held_.empty() && std::ranges::none_of(journal.resume_order, has_rules)) {
            rules_in_force_.emplace();
        }
    }

    void run() {
        // When a snooze ends the client chooses the cards, as it would have without us.
        for (std::size_t step = 0; step < journal_.resume_order.size() && !is_snoozed(); ++step) {
            take_step(step);
        }
        set_rules({});
        for (const TaskId& task : suspended_) client_.resume(task);
        for (const std::string& project : held_) client_.resume_project(project);
        wait_until_saved();
    }

private:
    bool is_snoozed() const { return RunModes{client_, clock_, journal_}.is_gpu_snoozed(); }

    // The client may schedule between any two of these calls. A task must be able to run before
    // its card is opened to its project's queue, but not before it is kept off the earlier cards.
    void take_step(std::size_t index) {
        const ResumeStep& step = journal_.resume_order[index];
        std::set<ExcludeGpu> rules = rules_for(step);
        const bool has_own_rules = !rules.empty();
        rules.merge(rules_for_held_projects(journal_, index));
        if (has_own_rules) set_rules(rules);
        for (const GpuAssignment& assignment : step.assignments) {
            if (suspended_.erase(assignment.task) > 0) client_.resume(assignment.task);
        }
        set_rules(rules);
        for (const GpuAssignment& assignment : step.assignments) {
            const std::string& project = assignment.task.project;
            if (held_.erase(project) > 0) client_.resume_project(project);
        }
        wait_for(step);
    }

    void set_rules(const std::set<ExcludeGpu>& rules) {
        if (rules == rules_in_force_) return;
        client_.read_config({{rules.begin(), rules.end()}});
        rules_in_force_ = rules;
    }

    // They also cover the cards whose own tasks have not come back to them.
    std::set<ExcludeGpu> rules_for(const ResumeStep& step) const {
        std::set<CardId> cards = vacated_;
        for (const GpuAssignment& assignment : step.assignments) {
            for (const int card : assignment.cards) cards.erase({assignment.vendor, card});
        }
        cards.insert(step.excluded_gpus.begin(), step.excluded_gpus.end());
        std::set<ExcludeGpu> rules;
        for (const GpuAssignment& assignment : step.assignments) {
            for (const CardId card : cards) {
                if (card.vendor != assignment.vendor) continue;
                rules.insert({assignment.task.project, assignment.app, card});
            }
        }
        return rules;
    }

    void wait_for(const ResumeStep& step) {
        std::vector<ActiveTask> active;
        bool was_snoozed = false;
        const auto have_resumed = [&] {
            active = client_.active_tasks();
            return std::ranges::all_of(step.assignments,
                                       [&](const GpuAssignment& assignment) {
                                           const ActiveTask* task = find_active(active, assignment);
                                           return task == nullptr || has_resumed(*task);
                                       }) ||
                   (was_snoozed = is_snoozed());
        };
        constexpr Seconds interval{0.02};
        if (!clock_.wait_until(have_resumed, may_wake_ ? time_to_start : Seconds{}, interval) &&
            may_wake_ && client_.status().gpu_work_is_suspended) {
            may_wake_ =
                clock_.wait_until(have_resumed, time_to_wake + journal_.start_delay, interval);
        }
        if (was_snoozed) return;
        for (const GpuAssignment& assignment : step.assignments) {
            const ActiveTask* task = find_active(active, assignment);
            if (task != nullptr) check_card(assignment, *task);
            if (task != nullptr && has_resumed(*task)) continue;
            for (const int card : assignment.cards) vacated_.insert({assignment.vendor, card});
        }
    }

    void check_card(const GpuAssignment& assignment, const ActiveTask& task) {
        if (has_resumed(task) &&
            (task.cards.empty() || std::ranges::is_permutation(task.cards, assignment.cards))) {
            return;
        }
        const auto was =
            fmt::format("{} was on {}:{}", assignment.task.name, to_string(assignment.vendor),
                        fmt::join(assignment.cards, ","));
        add_finding(
            findings_,
            {FindingCode::card_changed, Severity::warning,
             has_resumed(task) ? fmt::format("{} and is now on {}", was, fmt::join(task.cards, ","))
                               : was + "; the client has not resumed it, and will choose its card",
             after_a_card_change});
    }

    // Until then a crash would bring the tasks back suspended, so the journal must stay open.
    void wait_until_saved() {
        const boinc::DataDirFiles saved = client_.read_files(true);
        const std::set<TaskId> resumed(journal_.suspended_by_us.begin(),
                                       journal_.suspended_by_us.end());
        const bool is_stale = std::ranges::any_of(saved.host.projects, [&](const Project& project) {
            const auto is_ours = [&](const Task& task) {
                return task.suspended && resumed.contains({project.url, task.name});
            };
            return std::ranges::any_of(project.tasks, is_ours) ||
                   (project.suspended && is_held(journal_, project.url));
        });
        // Any later save will do, since the user may have suspended one of them again.
        const auto has_saved_again = [&] {
            const auto status = client_.state_file_status();
            return status && status != saved.editable.state.status;
        };
        if (is_stale) {
            const auto process = client_.process();
            clock_.wait_until(
                [&] { return has_saved_again() || !process || !client_.is_alive(process->id); },
                time_to_save);
            if (!has_saved_again()) {
                throw Error(Failure::unavailable,
                            "BOINC has resumed its tasks, but has not yet saved that; after a "
                            "crash some would be suspended",
                            "check that its disk has room, then run this again");
            }
        }
        client_.sync_state_file();
    }

    client::Client& client_;
    os::Clock& clock_;
    const Journal& journal_;
    Findings& findings_;
    std::set<TaskId> suspended_;
    std::set<std::string> held_;
    std::optional<std::set<ExcludeGpu>> rules_in_force_;  // nothing if they are not known
    std::set<CardId> vacated_;
    bool may_wake_ = true;
};

}  // namespace

std::vector<TaskId> tasks_to_suspend(const Host& host, const Journal& journal) {
    const auto is_snoozed = [&](Activity activity) {
        return std::ranges::count(journal.snoozes, activity, &Snooze::activity) > 0;
    };
    const bool all = is_snoozed(Activity::tasks);
    const bool all_on_gpus = all || is_snoozed(Activity::gpu);
    std::set<std::optional<Vendor>> contested;
    std::set<TaskId> first;  // they can start at once, as nothing else will
    if (!journal.resume_order.empty()) {
        const ResumeStep& step = journal.resume_order.front();
        for (const GpuAssignment& assignment : step.assignments) {
            contested.insert(assignment.vendor);
            if (step.excluded_gpus.empty() && !all_on_gpus) first.insert(assignment.task);
        }
    }

    std::vector<TaskId> tasks;
    for (const Project& project : host.projects) {
        if (project.suspended) continue;
        for (const Task& task : project.tasks) {
            const Resources& resources = project.resources_of(task);
            const bool matters =
                all || (all_on_gpus && resources.gpus > 0) || contested.contains(resources.vendor);
            if (!matters || task.finished || task.suspended) continue;
            if (TaskId id{project.url, task.name}; !first.contains(id)) {
                tasks.push_back(std::move(id));
            }
        }
    }
    return tasks;
}

HeadStart head_start(const Journal& journal) {
    HeadStart start;
    const auto pauses_tasks = [](const Snooze& one) { return one.activity != Activity::network; };
    if (journal.resume_order.empty() || std::ranges::any_of(journal.snoozes, pauses_tasks)) {
        return start;
    }
    for (const GpuAssignment& assignment : journal.resume_order.front().assignments) {
        // A waiting task would take its card.
        if (std::ranges::binary_search(journal.suspended_by_us, assignment.task)) return {};
        if (is_held(journal, assignment.task.project)) {
            start.projects.insert(assignment.task.project);
        }
    }
    start.rules = rules_for_held_projects(journal, 0);
    return start;
}

void resume_on_gpus(client::Client& client, os::Clock& clock, Events& events,
                    const Journal& journal, Findings& findings,
                    std::optional<std::set<ExcludeGpu>> rules_in_force) {
    if (journal.suspended_by_us.empty() && journal.held_projects.empty()) return;
    events.step("Putting each task back on its card");
    Resumer{client, clock, journal, findings, std::move(rules_in_force)}.run();
}

}  // namespace retime::restart
