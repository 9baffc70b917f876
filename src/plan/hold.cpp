#include "hold.hpp"

#include <algorithm>

#include "retime/plan/eligibility.hpp"

namespace retime::plan {
namespace {

using Cards = std::set<CardId>;

bool is_waiting(const Task& task) {
    return !task.finished && !task.suspended && !(task.progress && task.progress->in_this_process);
}

// The files may list cards that the running client does not use. These it surely does.
Cards cards_in_use(std::span<const UnsavedWork> running) {
    Cards cards;
    for (const UnsavedWork& work : running) cards.insert(work.cards.begin(), work.cards.end());
    return cards;
}

// Adds rules that keep an app off the `closed` cards, unless one of its versions would be left
// without any of the `open` ones: the client would strand its tasks, and abort new ones.
bool exclude(const Host& host, const Project& project, const std::string& app, const Cards& closed,
             const Cards& open, Hold& hold) {
    std::set<ExcludeGpu> rules;
    const auto keeps_a_card = [&](const AppVersion& version, const Resources& resources) {
        bool loses = false;
        bool keeps = false;
        for (const CardId card : eligible_cards(host.cards, project, version, resources)) {
            if (closed.contains(card)) rules.insert({project.url, app, card});
            loses = loses || closed.contains(card);
            keeps = keeps || (!closed.contains(card) && open.contains(card));
        }
        return keeps || !loses;
    };
    for (const AppVersion& version : project.versions) {
        if (version.app == app && !keeps_a_card(version, version.resources)) return false;
    }
    for (const Task& task : project.tasks) {
        const Workunit& workunit = project.workunits[task.workunit];
        if (workunit.app == app && workunit.own_resources &&
            !keeps_a_card(project.versions[task.version], *workunit.own_resources)) {
            return false;
        }
    }
    hold.excluded.merge(rules);
    return true;
}

std::set<std::string> apps_of(const Project& project) {
    std::set<std::string> apps;
    for (const AppVersion& version : project.versions) apps.insert(version.app);
    return apps;
}

const AppHeadroom* headroom_of(const Plan& plan, const Project& project,
                               const AppVersion& version) {
    const auto found = std::ranges::find_if(plan.apps, [&](const AppHeadroom& app) {
        return app.project == project.url && app.version == label_of(version);
    });
    return found == plan.apps.end() ? nullptr : &*found;
}

Cards unsafe_cards(const AppHeadroom& app) {
    Cards cards;
    for (const auto& [card, on_card] : app.cards) {
        if (on_card.headroom < 1) cards.insert(card);
    }
    return cards;
}

// When the card will have room for such a task. That may be at once, if nothing tells.
Seconds room_in(CardId card, const Resources& needs, std::span<const UnsavedWork> running) {
    double taken = 0;
    Seconds first_end = Seconds::max();
    for (const UnsavedWork& work : running) {
        if (std::ranges::count(work.cards, card) == 0) continue;
        taken += work.gpus;
        first_end = std::min(first_end, work.end.value_or(Seconds{}));
    }
    return taken + std::min(needs.gpus, 1.0) <= 1 + 1e-6 ? Seconds{} : first_end;
}

// A waiting task that is expected to be aborted on some card.
struct Threatened {
    const Project* project;
    const AppVersion* version;
    const AppHeadroom* app;
    Ops estimate;
    Seconds limit;
    bool is_near;  // its turn is near, and such a card will want work before the queue runs out
};

std::vector<Threatened> threatened_tasks(const Host& host, const Plan& plan,
                                         std::span<const UnsavedWork> running) {
    std::map<TaskId, Seconds> limits;
    for (const Risk& risk : plan.risks) {
        if (risk.fix_within && risk.expected > risk.limit) limits.emplace(risk.task, risk.limit);
    }
    std::vector<Threatened> all;
    if (limits.empty()) return all;
    Seconds queue_lasts{};
    for (const AppHeadroom& app : plan.apps) queue_lasts += app.work_left;

    for (const Project& project : host.projects) {
        std::map<std::size_t, const AppHeadroom*> apps;
        std::map<std::size_t, double> cards_wanted;  // by each version's tasks so far
        for (const Task& task : project.tasks) {
            if (!is_waiting(task)) continue;
            const Resources& needs = project.resources_of(task);
            const double cards_ahead = (cards_wanted[task.version] += needs.gpus) - needs.gpus;
            const auto limit = limits.find({project.url, task.name});
            if (limit == limits.end()) continue;
            const AppVersion& version = project.versions[task.version];
            const auto [entry, is_new] = apps.try_emplace(task.version);
            if (is_new) entry->second = headroom_of(plan, project, version);
            const AppHeadroom* const app = entry->second;
            if (app == nullptr) continue;
            // The watcher looks at each start, and every card could want a task before then.
            const bool is_near = cards_ahead <= static_cast<double>(app->cards.size()) &&
                                 std::ranges::any_of(unsafe_cards(*app), [&](CardId card) {
                                     return room_in(card, needs, running) < queue_lasts;
                                 });
            all.push_back({&project, &version, app, project.workunits[task.workunit].estimate,
                           limit->second, is_near});
        }
    }
    return all;
}

// Headroom goes by the hardest tasks. Where only those fail, an idle card loses more than they do.
bool mostly_finishes_on(CardId card, const Threatened& task) {
    const std::string version = key_of(*task.version);
    constexpr int enough_runs = 3;
    int ended = 0;
    int in_time = 0;
    for (const TaskRun& run : task.project->runs) {
        if (run.card != card || run.version != version || run.estimate.value <= 0) continue;
        if (run.outcome == TaskOutcome::timed_out) ++ended;
        if (run.outcome != TaskOutcome::succeeded) continue;
        ++ended;
        if (run.elapsed * (task.estimate.value / run.estimate.value) < task.limit) ++in_time;
    }
    return ended >= enough_runs && 2 * in_time > ended;
}

// With that many cards closed to the whole queue, and after `delay`.
bool meets_deadlines(const Host& host, const Plan& plan, const Project& project,
                     const std::string& app, std::size_t closed, Seconds delay, WallTime now) {
    Seconds work{};
    for (const AppHeadroom& any : plan.apps) {
        const auto cards = static_cast<double>(std::min(any.cards.size(), host.cards.size()));
        work += any.work_left * cards / std::max(cards - static_cast<double>(closed), 1.0);
    }
    std::vector<WallTime> deadlines;
    for (const Task& task : project.tasks) {
        if (is_waiting(task) && task.deadline > now && project.versions[task.version].app == app) {
            deadlines.push_back(task.deadline);
        }
    }
    std::ranges::sort(deadlines);
    for (std::size_t i = 0; i < deadlines.size(); ++i) {
        const double share = static_cast<double>(i + 1) / static_cast<double>(deadlines.size());
        if (now + delay + work * share > deadlines[i]) return false;
    }
    return true;
}

// Tasks that never checkpoint give no moment once they overlap. One that has the cards to itself
// gives one as it ends. The card to leave open is the safe one that will be busy longest anyway.
const UnsavedWork* last_to_drain(std::span<const UnsavedWork> running, const Cards& unsafe) {
    const UnsavedWork* last = nullptr;
    for (const UnsavedWork& work : running) {
        const bool is_in_the_way = !work.next_checkpoint && !work.loses_nothing;
        if (is_in_the_way && !work.is_on_gpu()) return nullptr;
        if (work.cards.empty() || unsafe.contains(work.cards.front())) continue;
        if (last == nullptr ||
            work.end.value_or(Seconds::max()) > last->end.value_or(Seconds::max())) {
            last = &work;
        }
    }
    return last;
}

}  // namespace

Hold pause_tasks(const Host& host, std::span<const UnsavedWork> running,
                 std::span<const UnsavedWork* const> to_pause) {
    Hold hold;
    Cards closed;
    bool frees_a_cpu = false;
    for (const UnsavedWork* work : to_pause) {
        hold.suspended.insert(work->task);
        closed.insert(work->cards.begin(), work->cards.end());
        frees_a_cpu = frees_a_cpu || !work->is_on_gpu();
    }
    if (to_pause.empty()) return hold;
    const Cards in_use = cards_in_use(running);
    for (const Project& project : host.projects) {
        std::set<std::string> unruled = apps_of(project);
        std::erase_if(unruled, [&](const std::string& app) {
            return exclude(host, project, app, closed, in_use, hold);
        });
        for (const Task& task : project.tasks) {
            const bool competes = project.resources_of(task).gpus > 0
                                      ? unruled.contains(project.versions[task.version].app)
                                      : frees_a_cpu;
            if (competes && is_waiting(task)) hold.suspended.insert({project.url, task.name});
        }
    }
    return hold;
}

Hold keep_off_cards(const Host& host, const Plan& plan, std::span<const UnsavedWork> running,
                    WallTime now) {
    std::map<std::pair<const Project*, std::string>, Cards> unsafe;
    Cards unsafe_for_any;
    for (const Threatened& task : threatened_tasks(host, plan, running)) {
        if (!task.is_near) continue;
        Cards cards = unsafe_cards(*task.app);
        std::erase_if(cards, [&](CardId card) { return mostly_finishes_on(card, task); });
        if (cards.empty()) continue;
        unsafe[{task.project, task.version->app}].insert(cards.begin(), cards.end());
        unsafe_for_any.insert(cards.begin(), cards.end());
    }
    Hold hold;
    if (unsafe.empty()) return hold;

    Cards to_drain;
    Seconds longest{};
    if (const UnsavedWork* last = last_to_drain(running, unsafe_for_any)) {
        for (const Card& card : host.cards) {
            if (card.id.vendor == last->cards.front().vendor) to_drain.insert(card.id);
        }
        to_drain.erase(last->cards.front());
        for (const UnsavedWork& work : running)
            longest = std::max(longest, work.end.value_or(work.unsaved));
    }
    const Cards in_use = cards_in_use(running);
    for (const Project& project : host.projects) {
        for (const std::string& app : apps_of(project)) {
            const Cards& own = unsafe[{&project, app}];
            Cards all = to_drain;
            all.insert(own.begin(), own.end());
            if (all.empty()) continue;
            const bool drains =
                meets_deadlines(host, plan, project, app, all.size(), longest, now) &&
                exclude(host, project, app, all, in_use, hold);
            if (!drains && meets_deadlines(host, plan, project, app, own.size(), {}, now)) {
                exclude(host, project, app, own, in_use, hold);
            }
        }
    }
    return hold;
}

Threat threat_to_waiting_tasks(const Host& host, const Plan& plan,
                               std::span<const UnsavedWork> running) {
    Threat threat;
    for (const Threatened& task : threatened_tasks(host, plan, running)) {
        if (task.is_near && task.limit < threat.shortest_limit.value_or(Seconds::max())) {
            threat.shortest_limit = task.limit;
        }
        const auto is_unsafe = [](const auto& card) { return card.second.headroom < 1; };
        if (std::ranges::all_of(task.app->cards, is_unsafe)) threat.unavoidable += task.limit;
    }
    return threat;
}

}  // namespace retime::plan
