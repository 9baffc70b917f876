#include "retime/plan/resume_order.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "retime/plan/eligibility.hpp"
#include "retime/plan/limits.hpp"

namespace retime::plan {
namespace {

std::vector<CardId> cards_open_to(const Host& host, const GpuAssignment& assignment) {
    std::vector<CardId> cards;
    with_task(host, assignment.task, [&](const Project& project, const Task& task) {
        cards = eligible_cards(host.cards, project, project.versions[task.version],
                               project.resources_of(task));
    });
    return cards;
}

// It may leave its card free before the later steps are done.
bool is_about_to_end(const Host& host, const GpuAssignment& assignment) {
    constexpr Seconds time_to_resume_all{60};
    bool ending = false;
    with_task(host, assignment.task, [&](const Project&, const Task& task) {
        const auto projected = task.progress ? projected_time(*task.progress) : std::nullopt;
        ending = projected && *projected - task.progress->elapsed < time_to_resume_all;
    });
    return ending;
}

// The cards that the client would choose before the task's own.
void exclude_earlier_cards(const Host& host, const GpuAssignment& assignment,
                           const std::map<CardId, double>& load, ResumeStep& step) {
    for (const CardId card : cards_open_to(host, assignment)) {
        if (card.device_num > assignment.cards.back() ||
            std::ranges::count(assignment.cards, card.device_num) > 0) {
            continue;
        }
        const double taken = load.contains(card) ? load.at(card) : 0;
        const bool has_room = taken + std::min(assignment.gpus, 1.0) <= 1;
        if (has_room && std::ranges::count(step.excluded_gpus, card) == 0)
            step.excluded_gpus.push_back(card);
    }
}

// The cards of the tasks in steps `from` to `to` for which `counts` is true.
std::set<CardId> cards_in(const std::vector<ResumeStep>& steps, std::size_t from, std::size_t to,
                          const auto& counts) {
    std::set<CardId> cards;
    for (std::size_t step = from; step < std::min(to, steps.size()); ++step) {
        for (const GpuAssignment& assignment : steps[step].assignments) {
            if (!counts(assignment)) continue;
            for (const int card : assignment.cards) cards.insert({assignment.vendor, card});
        }
    }
    return cards;
}

std::set<CardId> cards_closed_to(const std::string& project, const std::vector<ResumeStep>& steps,
                                 std::size_t step) {
    std::set<CardId> cards = cards_in(steps, step, step + 1,
                                      [&](const auto& one) { return one.task.project != project; });
    cards.merge(cards_in(steps, step + 1, steps.size(), [](const auto&) { return true; }));
    return cards;
}

// The client prefers a project's started tasks to its others, but between projects goes by
// priority.
bool shares_a_card(const std::string& project, const std::vector<ResumeStep>& steps) {
    const auto is_own = [&](const GpuAssignment& one) { return one.task.project == project; };
    const std::set<CardId> others = cards_in(steps, 0, steps.size(), std::not_fn(is_own));
    return std::ranges::any_of(cards_in(steps, 0, steps.size(), is_own),
                               [&](CardId card) { return others.contains(card); });
}

// In a hurry, the client prefers an earlier deadline to a started task.
WallTime last_deadline_of_running(const Host& host, const std::string& project,
                                  const std::vector<ResumeStep>& steps) {
    WallTime last{};
    for (const ResumeStep& step : steps) {
        for (const GpuAssignment& assignment : step.assignments) {
            if (assignment.task.project != project) continue;
            with_task(host, assignment.task, [&](const Project&, const Task& task) {
                last = std::max(last, task.deadline);
            });
        }
    }
    return last;
}

// The GPU apps that keep a card under the project's rules. The client would strand any other.
std::vector<std::string> apps_fit_for_rules(const Host& host, const Project& project,
                                            const std::vector<ResumeStep>& steps) {
    const std::size_t first = first_step_of(project.url, steps);
    const std::set<CardId> closed = cards_closed_to(project.url, steps, first);
    const std::set<CardId> open = cards_in(steps, 0, first + 1, [](const auto&) { return true; });
    std::map<std::string, bool> is_fit;
    const auto check = [&](const AppVersion& version, const Resources& resources) {
        if (!resources.vendor) return;
        bool loses = false;
        bool keeps = false;
        for (const CardId card : eligible_cards(host.cards, project, version, resources)) {
            loses = loses || closed.contains(card);
            keeps = keeps || (!closed.contains(card) && open.contains(card));
        }
        is_fit.try_emplace(version.app, true).first->second &= keeps || !loses;
    };
    for (const AppVersion& version : project.versions) check(version, version.resources);
    for (const Task& task : project.tasks) {
        const auto& own = project.workunits[task.workunit].own_resources;
        if (own) check(project.versions[task.version], *own);
    }
    std::vector<std::string> apps;
    for (const auto& [app, fits] : is_fit) {
        if (fits) apps.push_back(app);
    }
    return apps;
}

}  // namespace

bool can_return(const Host& host, const GpuAssignment& assignment,
                const std::vector<GpuAssignment>& others) {
    const auto open = cards_open_to(host, assignment);
    const auto has_room = [&](int card) {
        double load = 0;
        for (const GpuAssignment& other : others) {
            if (other.vendor == assignment.vendor && std::ranges::count(other.cards, card) > 0) {
                load += std::min(other.gpus, 1.0);
            }
        }
        return load + std::min(assignment.gpus, 1.0) <= 1 &&
               std::ranges::count(open, CardId{assignment.vendor, card}) > 0;
    };
    return std::ceil(assignment.gpus) == static_cast<double>(assignment.cards.size()) &&
           std::ranges::all_of(assignment.cards, has_room);
}

std::vector<ResumeStep> plan_resume_order(const Host& host,
                                          std::vector<GpuAssignment> assignments) {
    std::map<std::pair<Vendor, std::vector<int>>, std::vector<GpuAssignment>> by_cards;
    for (GpuAssignment& assignment : assignments) {
        std::ranges::sort(assignment.cards);
        by_cards[{assignment.vendor, assignment.cards}].push_back(std::move(assignment));
    }

    // Vendors do not compete for cards, so each step serves one card of every vendor.
    std::vector<ResumeStep> resume_order;
    std::map<Vendor, std::size_t> steps_used;
    std::map<CardId, double> load;
    for (const auto& [place, group] : by_cards) {
        const std::size_t index = steps_used[place.first]++;
        if (index == resume_order.size()) resume_order.emplace_back();
        for (const GpuAssignment& assignment : group)
            exclude_earlier_cards(host, assignment, load, resume_order[index]);
        for (const GpuAssignment& assignment : group) {
            const double share =
                is_about_to_end(host, assignment) ? 0 : std::min(assignment.gpus, 1.0);
            for (const int card : assignment.cards) load[{assignment.vendor, card}] += share;
            resume_order[index].assignments.push_back(assignment);
        }
    }
    return resume_order;
}

std::size_t first_step_of(const std::string& project, const std::vector<ResumeStep>& steps) {
    const auto first = std::ranges::find_if(steps, [&](const ResumeStep& step) {
        return std::ranges::any_of(step.assignments,
                                   [&](const auto& one) { return one.task.project == project; });
    });
    return static_cast<std::size_t>(first - steps.begin());
}

std::vector<HeldProject> hold_by_project(const Host& host, const std::vector<ResumeStep>& steps,
                                         std::vector<TaskId>& tasks) {
    // About as many lines as the client logs when it rereads its configuration.
    constexpr std::size_t few = 8;
    std::set<TaskId> left(tasks.begin(), tasks.end());
    std::vector<HeldProject> held;
    for (const Project& project : host.projects) {
        if (project.suspended || shares_a_card(project.url, steps)) continue;
        const bool is_last = first_step_of(project.url, steps) == steps.size();
        HeldProject hold{project.url};
        if (!is_last) hold.apps = apps_fit_for_rules(host, project, steps);
        const WallTime deadline = last_deadline_of_running(host, project.url, steps);

        std::vector<TaskId> covered;
        for (const Task& task : project.tasks) {
            const bool waits_its_turn =
                !task.progress &&
                (!project.resources_of(task).vendor ||
                 (task.deadline >= deadline &&
                  std::ranges::binary_search(hold.apps, project.versions[task.version].app)));
            TaskId id{project.url, task.name};
            if ((is_last || waits_its_turn) && left.contains(id)) covered.push_back(std::move(id));
        }
        if (covered.size() <= few) continue;
        for (const TaskId& task : covered) left.erase(task);
        held.push_back(std::move(hold));
    }
    tasks.assign(left.begin(), left.end());
    return held;
}

std::vector<ExcludeGpu> rules_for(const HeldProject& project, const std::vector<ResumeStep>& steps,
                                  std::size_t step) {
    std::vector<ExcludeGpu> rules;
    if (step < first_step_of(project.url, steps)) return rules;
    for (const CardId card : cards_closed_to(project.url, steps, step)) {
        for (const std::string& app : project.apps) rules.push_back({project.url, app, card});
    }
    return rules;
}

}  // namespace retime::plan
