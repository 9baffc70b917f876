#include "retime/plan/split.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/plan/eligibility.hpp"
#include "retime/plan/planner.hpp"

namespace retime::plan {
namespace {

// NVIDIA's drivers have put the maker before a GeForce's name since version 465.
std::string_view without_maker(std::string_view name) {
    constexpr std::string_view maker = "NVIDIA ";
    return name.starts_with(maker) ? name.substr(maker.size()) : name;
}

CardKind kind_of(const Card& card, const std::vector<Card>& cards) {
    const auto first = std::ranges::find(cards, card.same_as, &Card::id);
    return {card.id.vendor, (first == cards.end() ? card : *first).name};
}

bool is_same_kind(const CardKind& one, const CardKind& other) {
    return one.vendor == other.vendor &&
           is_same_model(without_maker(one.name), without_maker(other.name));
}

CardKind kind_named_by(std::string_view option, CardId id, const std::vector<Card>& cards) {
    const auto card = std::ranges::find(cards, id, &Card::id);
    if (card != cards.end()) return kind_of(*card, cards);
    throw Error(Failure::usage,
                fmt::format("{} names {}, but BOINC has no such card, or is told to ignore it",
                            option, to_string(id)),
                "`sudo boinc-retime status` lists the cards");
}

ExtraClient* owner_of(const CardKind& kind, SplitRecord& record) {
    const auto extra = std::ranges::find_if(
        record.extras, [&](const ExtraClient& one) { return is_same_kind(one.kind, kind); });
    return extra == record.extras.end() ? nullptr : &*extra;
}

// "geforce-gt-430". It must suit a folder, a unit and a host alike.
std::string name_for(const CardKind& kind, const std::vector<ExtraClient>& others) {
    constexpr std::size_t longest = 32;
    std::string name;
    for (const char letter : lower_case(without_maker(kind.name)).substr(0, longest)) {
        if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
            name += letter;
        } else if (!name.empty() && !name.ends_with('-')) {
            name += '-';
        }
    }
    if (name.ends_with('-')) name.pop_back();
    if (name.empty()) name = to_string(kind.vendor);
    while (std::ranges::count(others, name, &ExtraClient::name) > 0) name += "-2";
    return name;
}

void set_task_counts(SplitRecord& record, const SplitRequest& request,
                     const std::vector<Card>& cards) {
    std::map<const int*, CardId> given_for;
    for (const auto& [card, count] : request.tasks_per_card) {
        ExtraClient* const extra = owner_of(kind_named_by("--tasks-per-card", card, cards), record);
        int& setting = extra != nullptr ? extra->tasks_per_card : record.tasks_per_card;
        const auto [earlier, is_first] = given_for.emplace(&setting, card);
        if (!is_first && setting != count) {
            throw Error(Failure::usage,
                        fmt::format("--tasks-per-card gives {} and {} different counts, but they "
                                    "are in one client",
                                    to_string(earlier->second), to_string(card)),
                        "give them the same count");
        }
        setting = count;
    }
}

bool has_usable_cards(const std::vector<Card>& cards, const Project& project,
                      const AppVersion& version, const Resources& needs,
                      const CompatTable& compat = {}) {
    const auto usable = std::ranges::count_if(
        card_access(cards, project, version, needs, compat),
        [](const CardAccess& access) { return access.is_given() && !access.lacks_code(); });
    return static_cast<double>(usable) >= std::ceil(needs.gpus);
}

struct QueuedTask {
    const Project* project;
    const Task* task;
    Seconds time;  // for which it would keep all of its vendor's cards busy
};

// Each version's time is shared among its tasks by the work that they have left.
std::vector<QueuedTask> queue_of(Vendor vendor, const Host& host, const Plan& plan) {
    std::vector<QueuedTask> queue;
    for (const Project& project : host.projects) {
        const auto work_left = [&](const Task& task) {
            const double done = task.progress ? task.progress->fraction_done : 0;
            return std::max(project.workunits[task.workunit].estimate.value * (1 - done), 1.0);
        };
        std::map<std::size_t, std::vector<const Task*>> by_version;
        for (const Task& task : project.tasks) {
            if (task.finished || project.resources_of(task).vendor != vendor) continue;
            by_version[task.version].push_back(&task);
        }
        for (const auto& [version, tasks] : by_version) {
            const std::string label = label_of(project.versions[version]);
            const auto app = std::ranges::find_if(plan.apps, [&](const AppHeadroom& one) {
                return one.project == project.url && one.version == label;
            });
            const Seconds time = app == plan.apps.end() ? Seconds{} : app->work_left;
            double work = 0;
            for (const Task* task : tasks) work += work_left(*task);
            for (const Task* task : tasks) {
                queue.push_back({&project, task, time * (work_left(*task) / work)});
            }
        }
    }
    std::ranges::stable_sort(queue, {}, [](const QueuedTask& one) { return one.task->deadline; });
    return queue;
}

// While a client lacked a card, its server may have sent versions that have no code for that card.
void add_tasks_that_a_new_card_fails(const Host& host, const std::vector<Card>& remaining,
                                     const CompatTable& compat, QueueObstacle& obstacle) {
    const auto is_new = [&](const Card& card) {
        const auto today = std::ranges::find(host.cards, card.id, &Card::id);
        return today == host.cards.end() || today->use != CardUse::used;
    };
    for (const Project& project : host.projects) {
        for (const Task& task : project.tasks) {
            if (task.finished || (task.progress && task.progress->is_executing)) continue;
            for (const CardAccess& access :
                 card_access(remaining, project, project.versions[task.version],
                             project.resources_of(task), compat)) {
                if (!access.is_given() || !access.lacks_code() || !is_new(*access.card)) continue;
                obstacle.projects.insert(project.url);
                obstacle.reasons.push_back(
                    fmt::format("{} would fail on {}", task.name, label_of(*access.card)));
                break;
            }
        }
    }
}

}  // namespace

std::set<CardId> cards_of_kind(const CardKind& kind, const std::vector<Card>& cards) {
    std::set<CardId> found;
    for (const Card& card : cards) {
        if (is_same_kind(kind_of(card, cards), kind)) found.insert(card.id);
    }
    return found;
}

std::vector<CardKind> kinds_of_card(const std::vector<Card>& cards, const Speeds& speeds) {
    std::vector<Card> by_speed = cards;
    // A measured speed is below the card's speed on paper, so the two are not compared.
    const bool are_all_known = std::ranges::none_of(
        cards, [&](const Card& card) { return speeds.at(card.id).source == Source::nominal; });
    std::ranges::stable_sort(by_speed, std::greater{}, [&](const Card& card) {
        return are_all_known ? speeds.at(card.id).fp32 : nominal_peak(card);
    });
    std::vector<CardKind> kinds;
    for (const Card& card : by_speed) {
        CardKind kind = kind_of(card, cards);
        const auto is_same = [&](const CardKind& other) { return is_same_kind(kind, other); };
        if (std::ranges::none_of(kinds, is_same)) kinds.push_back(std::move(kind));
    }
    return kinds;
}

SplitRecord plan_split(SplitRecord record, const SplitRequest& request,
                       const std::vector<Card>& cards, const Speeds& speeds,
                       const std::set<CardId>& failing) {
    const auto is_sound = [&](const CardKind& kind) {
        return !std::ranges::includes(failing, cards_of_kind(kind, cards));
    };
    const auto kinds_in_main_client = [&] {
        std::vector<CardKind> kinds = kinds_of_card(cards, speeds);
        std::erase_if(kinds, [&](const CardKind& kind) { return owner_of(kind, record); });
        return kinds;
    };
    std::vector<CardKind> leaving;
    for (const CardId card : request.cards) leaving.push_back(kind_named_by("--card", card, cards));
    record.cards_were_chosen = record.cards_were_chosen || !leaving.empty();
    if (!record.cards_were_chosen) {
        leaving = kinds_in_main_client();
        std::stable_partition(leaving.begin(), leaving.end(), is_sound);
        if (!leaving.empty()) leaving.erase(leaving.begin());
    }
    for (const CardKind& kind : leaving) {
        if (owner_of(kind, record) != nullptr) continue;
        record.extras.push_back({name_for(kind, record.extras), kind});
        if (!kinds_in_main_client().empty()) continue;
        throw Error(Failure::unavailable,
                    fmt::format("nothing was changed, as the main client would be left without a "
                                "card if every {} had a client of its own",
                                kind.name),
                    "like cards stay together; leave at least one kind out of --card");
    }
    set_task_counts(record, request, cards);
    return record;
}

std::vector<Card> ignoring(std::vector<Card> cards, const std::set<CardId>& ignored) {
    for (Card& card : cards) {
        if (ignored.contains(card.id)) {
            card.use = CardUse::ignored;
        } else if (card.use == CardUse::ignored) {
            card.use = CardUse::used;
        }
    }
    return cards;
}

std::set<CardId> cards_given_up(const Host& host, const std::vector<Card>& remaining) {
    std::set<CardId> cards;
    for (const Card& card : host.cards) {
        const auto then = std::ranges::find(remaining, card.id, &Card::id);
        const bool stays = then != remaining.end() && then->use == CardUse::used;
        if (card.use == CardUse::used && !stays) cards.insert(card.id);
    }
    return cards;
}

QueueObstacle obstacle_in_queue(const Host& host, const std::vector<Card>& remaining,
                                const Speeds& speeds, const EditHistory& edit_history,
                                const CompatTable& compat, WallTime now) {
    // Estimates are rough, and a host is not always on.
    constexpr double margin = 1.25;
    std::set<Vendor> vendors;
    for (const CardId card : cards_given_up(host, remaining)) vendors.insert(card.vendor);
    Host after = host;
    after.cards = remaining;
    const Plan plan = make_plan(after, speeds, edit_history, {}, now);

    QueueObstacle obstacle;
    add_tasks_that_a_new_card_fails(host, remaining, compat, obstacle);
    for (const Vendor vendor : vendors) {
        Seconds busy{};
        std::set<std::string> projects_ahead;
        for (const auto& [project, task, time] : queue_of(vendor, host, plan)) {
            const AppVersion& version = project->versions[task->version];
            const Resources& needs = project->resources_of(*task);
            if (!has_usable_cards(host.cards, *project, version, needs, compat)) continue;
            busy += time;
            projects_ahead.insert(project->url);
            if (!has_usable_cards(remaining, *project, version, needs, compat)) {
                obstacle.projects.insert(project->url);
                obstacle.reasons.push_back(task->name +
                                           " could run on none of the cards that would remain");
            } else if (task->deadline > now && now + busy * margin > task->deadline) {
                obstacle.projects.insert(projects_ahead.begin(), projects_ahead.end());
                obstacle.reasons.push_back(fmt::format(
                    "{} would be done in about {} on the cards that remain, and its deadline is in "
                    "{}",
                    task->name, duration_text(busy), duration_text(task->deadline - now)));
            }
        }
    }
    return obstacle;
}

std::vector<ExcludeGpu> drain_rules(const Host& host, const std::vector<Card>& remaining) {
    std::set<ExcludeGpu> rules;
    std::vector<Card> meanwhile = host.cards;  // a card that is yet to come is no help
    for (const CardId card : cards_given_up(host, remaining)) {
        std::ranges::find(meanwhile, card, &Card::id)->use = CardUse::ignored;
    }
    for (const CardId card : cards_given_up(host, remaining)) {
        for (const Project& project : host.projects) {
            std::map<std::string, bool> has_other_card;
            for (const AppVersion& version : project.versions) {
                if (version.resources.vendor != card.vendor) continue;
                has_other_card.try_emplace(version.app, true).first->second &=
                    has_usable_cards(meanwhile, project, version, version.resources);
            }
            for (const auto& [app, can_move] : has_other_card) {
                if (can_move) rules.insert({project.url, app, card});
            }
        }
    }
    return {rules.begin(), rules.end()};
}

GpuShares shares_for(const Project& project, const std::set<Vendor>& vendors, int tasks_per_card) {
    GpuShares shares;
    for (const AppVersion& version : project.versions) {
        const Resources& needs = version.resources;
        if (tasks_per_card == 0 || !needs.vendor || !vendors.contains(*needs.vendor)) continue;
        // Rounded down, or the last task would not fit.
        constexpr double precision = 1000;
        if (needs.gpus <= 1) {
            shares[{version.app, version.plan_class}] =
                std::floor(precision / tasks_per_card) / precision;
        }
    }
    return shares;
}

PreferenceValues adjusted_preferences(const PreferenceValues& before, int cpus,
                                      const std::vector<double>& others, bool runs_cpu_work) {
    const auto as_percent = [&](double count) { return std::ceil(100 * count / cpus); };
    // Whatever a GPU task asks for, it may keep a whole CPU busy while it waits for its card.
    double load = 0;
    for (const double asked : others) load += std::max(asked, 1.0);
    const double reserved =
        runs_cpu_work ? std::floor(std::accumulate(others.begin(), others.end(), 0.0)) : 0;

    PreferenceValues after = before;
    for (auto& [tag, value] : after) {
        if (tag.ends_with("suspend_cpu_usage")) {
            if (value > 0) value = std::min(value + as_percent(load), 100.0);
        } else if (reserved > 0) {
            const double usable = value > 0 ? std::floor(cpus * value / 100) : cpus;
            // The client rounds down, so this aims a little above the count.
            constexpr double slack = 0.01;
            value = std::round(1e4 * (std::max(usable - reserved, 1.0) + slack) / cpus + 0.5) / 100;
            value = std::min(value, 100.0);
        }
    }
    // All or none: where the file has only the first of a pair, client 7.22 uses it for both.
    return after == before ? PreferenceValues{} : after;
}

std::vector<double> cpus_of_gpu_tasks(const Host& host, const std::set<CardId>& cards,
                                      int tasks_per_card) {
    std::vector<double> tasks;
    for (const CardId card : cards) {
        double cpus = 0;
        double share = 1;
        for (const Project& project : host.projects) {
            for (const AppVersion& version : project.versions) {
                const Resources& needs = version.resources;
                if (needs.vendor != card.vendor) continue;
                cpus = std::max(cpus, needs.cpus);
                if (needs.gpus > 0) share = std::min(share, needs.gpus);
            }
        }
        const double count =
            tasks_per_card > 0 ? tasks_per_card : std::min<double>(1 / share, most_tasks_per_card);
        tasks.insert(tasks.end(), static_cast<std::size_t>(count), cpus);
    }
    return tasks;
}

}  // namespace retime::plan
