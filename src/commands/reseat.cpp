#include "reseat.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "retime/client/reconfigure.hpp"
#include "retime/os/clock.hpp"

namespace retime::commands {
namespace {

// The client schedules once a second.
constexpr Seconds time_to_start{10};

// It may first sit out its CPU benchmark.
constexpr Seconds time_to_wake{90};

// It saves once a second, which a long queue and a slow disk can stretch.
constexpr Seconds time_to_save{60};

const client::ActiveTask* find_active(const std::vector<client::ActiveTask>& active,
                                      const GpuAssignment& assignment) {
    const auto found = std::ranges::find(active, assignment.task, &client::ActiveTask::id);
    return found == active.end() || found->finished ? nullptr : &*found;
}

bool is_running(const client::ActiveTask& task) {
    return task.in_memory && task.scheduled;
}

class Usher {
public:
    Usher(Site& site, client::Rpc& rpc, Seconds start_delay)
        : site_(site), rpc_(rpc), start_delay_(start_delay) {}

    void wait_until_seated(const ResumeStep& step) {
        std::vector<client::ActiveTask> active;
        const auto all_seated = [&] {
            active = rpc_.active_tasks();
            return std::ranges::all_of(step.assignments, [&](const GpuAssignment& assignment) {
                const auto* task = find_active(active, assignment);
                return task == nullptr || is_running(*task);
            });
        };
        constexpr Seconds interval{0.02};
        if (!os::wait_until(all_seated, may_wake_ ? time_to_start : Seconds{}, interval) &&
            may_wake_ && rpc_.status().gpu_work_is_suspended) {
            may_wake_ = os::wait_until(all_seated, time_to_wake + start_delay_, interval);
        }
        for (const GpuAssignment& assignment : step.assignments) {
            const auto* task = find_active(active, assignment);
            if (task != nullptr) check(assignment, *task);
            if (task != nullptr && is_running(*task)) continue;
            for (const int card : assignment.cards) vacated_.insert({assignment.vendor, card});
        }
    }

    // The wave, hiding also the cards whose own tasks have not come back to them.
    ResumeStep adjusted(ResumeStep step) const {
        for (const CardId card : vacated_) {
            const bool is_wanted =
                std::ranges::any_of(step.assignments, [&](const GpuAssignment& assignment) {
                    return assignment.vendor == card.vendor &&
                           std::ranges::count(assignment.cards, card.device_num) > 0;
                });
            if (!is_wanted) step.excluded_gpus.push_back(card);
        }
        return step;
    }

private:
    void check(const GpuAssignment& assignment, const client::ActiveTask& task) {
        if (is_running(task) &&
            (task.cards.empty() || std::ranges::is_permutation(task.cards, assignment.cards))) {
            return;
        }
        const auto was =
            fmt::format("{} was on {}:{}", assignment.task.name, to_string(assignment.vendor),
                        fmt::join(assignment.cards, ","));
        site_.note(
            {FindingCode::card_changed, Severity::warning,
             is_running(task)
                 ? fmt::format("{} and is now on {}", was, fmt::join(task.cards, ","))
                 : fmt::format("{}; the client has not resumed it, and will choose its card", was),
             "check that the task goes on"});
    }

    Site& site_;
    client::Rpc& rpc_;
    Seconds start_delay_;
    std::set<CardId> vacated_;
    bool may_wake_ = true;
};

bool has_any_suspended(const Host& host, const std::set<TaskId>& tasks) {
    return std::ranges::any_of(host.projects, [&](const Project& project) {
        return std::ranges::any_of(project.tasks, [&](const Task& task) {
            return task.suspended && tasks.contains({project.url, task.name});
        });
    });
}

// Until then a crash would bring the tasks back suspended, so the journal must stay open.
void wait_until_release_is_saved(const os::Process& client, const os::Path& folder,
                                 const std::vector<TaskId>& released) {
    const boinc::DataDirFiles saved = boinc::read_data_dir(folder, true);
    const os::Path path = folder / "client_state.xml";
    // Any later save will do, since the user may have suspended one of them again.
    const auto has_saved_again = [&] {
        const auto status = os::status_of(path);
        return status && status != saved.editable.state.status;
    };
    if (has_any_suspended(saved.host, {released.begin(), released.end()})) {
        os::wait_until([&] { return has_saved_again() || !client.is_alive(); }, time_to_save);
        if (!has_saved_again()) {
            throw Error(Failure::unavailable, "the client has not saved that its tasks are resumed",
                        "run this again");
        }
    }
    os::sync_folder_of(path);  // the client syncs only the file
}

}  // namespace

std::vector<TaskId> tasks_to_hold(const Host& host, const Journal& journal) {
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

    std::vector<TaskId> suspended_by_us;
    for (const Project& project : host.projects) {
        for (const Task& task : project.tasks) {
            const Resources& resources = project.resources_of(task);
            const bool matters =
                all || (all_on_gpus && resources.gpus > 0) || contested.contains(resources.vendor);
            if (!matters || task.finished || task.suspended) continue;
            if (TaskId id{project.url, task.name}; !first.contains(id)) {
                suspended_by_us.push_back(std::move(id));
            }
        }
    }
    return suspended_by_us;
}

void release_tasks(Site& site, const os::Process& client, client::Rpc& rpc,
                   const Journal& journal) {
    std::set<TaskId> suspended_by_us(journal.suspended_by_us.begin(),
                                     journal.suspended_by_us.end());
    if (suspended_by_us.empty()) return;
    site.progress.show("Putting each task back on its card");
    Usher usher{site, rpc, journal.start_delay};
    bool hiding = false;
    for (const ResumeStep& planned : journal.resume_order) {
        const ResumeStep step = usher.adjusted(planned);
        if (hiding || !step.excluded_gpus.empty())
            client::read_config(rpc, client, site.folder, {[&] {
                                    std::vector<ExcludeGpu> rules;
                                    for (const GpuAssignment& one : step.assignments) {
                                        for (const CardId card : step.excluded_gpus) {
                                            if (card.vendor == one.vendor)
                                                rules.push_back({one.task.project, one.app, card});
                                        }
                                    }
                                    return rules;
                                }()});
        hiding = !step.excluded_gpus.empty();
        for (const GpuAssignment& assignment : step.assignments) {
            if (suspended_by_us.erase(assignment.task) > 0) rpc.resume(assignment.task);
        }
        usher.wait_until_seated(step);
    }
    if (hiding) client::read_config(rpc, client, site.folder, {});
    for (const TaskId& task : suspended_by_us) rpc.resume(task);
    wait_until_release_is_saved(client, site.folder, journal.suspended_by_us);
}

}  // namespace retime::commands
