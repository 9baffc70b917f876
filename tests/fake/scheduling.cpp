// Which tasks run, and on which cards. It follows BOINC's cpu_sched.cpp and coproc_sched.cpp, but
// has no deadline pressure, and a project's priority is whatever the test says.
#include <cmath>

#include "fake/boinc.hpp"

namespace retime::fake {
namespace {

constexpr Seconds time_slice{3600};
constexpr double whole_card = 1 + 1e-9;

using Usage = std::map<CardId, double>;

void occupy(Usage& usage, const Resources& resources, const std::vector<int>& cards,
            double sign = 1) {
    for (const int card : cards)
        usage[{*resources.vendor, card}] += sign * std::min(resources.gpus, 1.0);
}

// `pending` is what running tasks hold that have not yet had their turn. Empty if there is no room.
std::vector<int> choose_cards(const Resources& resources, const std::vector<int>& allowed,
                              Usage& usage, Usage& pending) {
    const auto id = [&](int card) { return CardId{*resources.vendor, card}; };
    const auto is_free = [](double share) { return share < 1e-9; };
    std::vector<int> cards;
    if (resources.gpus < 1) {
        for (const int card : allowed) {
            const double taken = usage[id(card)] + pending[id(card)];
            if (!is_free(taken) && taken + resources.gpus <= whole_card) return {card};
        }
    }
    std::ranges::copy_if(allowed, std::back_inserter(cards),
                         [&](int card) { return is_free(usage[id(card)]); });
    // A fraction takes no heed of a running task here, and so can push it off its card.
    if (resources.gpus >= 1) {
        std::stable_partition(cards.begin(), cards.end(),
                              [&](int card) { return is_free(pending[id(card)]); });
    }
    const auto wanted = static_cast<std::size_t>(std::ceil(resources.gpus));
    cards.resize(cards.size() < wanted ? 0 : wanted);
    return cards;
}

}  // namespace

std::vector<int> cards_allowed(const Host& host, const Project& project, const std::string& app,
                               Vendor vendor) {
    std::vector<int> cards;
    for (const Card& card : host.cards) {
        const auto forbids = [&](const Exclusion& rule) {
            return rule.vendor.value_or(vendor) == vendor &&
                   (rule.app.empty() || rule.app == app) &&
                   rule.card.value_or(card.id.device_num) == card.id.device_num;
        };
        if (card.id.vendor == vendor && card.use == CardUse::used &&
            std::ranges::none_of(project.exclusions, forbids)) {
            cards.push_back(card.id.device_num);
        }
    }
    return cards;
}

struct FakeBoinc::Candidate {
    const Project* project;
    const Task* task;
    const Resources* resources;
    Slot* slot;
    double priority;
    bool is_mid_slice;  // it keeps its place until it checkpoints after an hour's run
};

void FakeBoinc::heed_run_modes() {
    Process& process = *process_;
    const bool pauses = mode(Activity::tasks).current == RunMode::never ||
                        time_ < process.started + process.config.start_delay;
    // While everything is paused the client does not look at the GPU mode.
    if (const bool pauses_gpus = mode(Activity::gpu).current == RunMode::never;
        !pauses && pauses_gpus != process.gpus_are_paused) {
        process.gpus_are_paused = pauses_gpus;
        note(pauses_gpus ? "Suspending GPU computation" : "Resuming GPU computation");
        reschedule();
    }
    if (pauses == std::exchange(process.tasks_are_paused, pauses)) return;
    note(pauses ? "Suspending computation" : "Resuming computation");
    for (Slot& slot : process.slots) {
        // The tasks stay scheduled, and come back to their cards before anything else is asked.
        if (pauses) preempt(slot);
        if (!pauses && slot.is_scheduled) launch(slot);
    }
    reschedule();
}

// The tasks that the client would like to run, most important first.
std::vector<FakeBoinc::Candidate> FakeBoinc::candidates() {
    Process& process = *process_;
    std::vector<Candidate> all;
    for (const Project& project : process.host.projects) {
        const double priority = settings.priorities[project.url];
        for (const Task& task : project.tasks) {
            const Resources& resources = project.resources_of(task);
            if (task.finished || task.suspended || project.suspended ||
                (resources.vendor && process.gpus_are_paused) ||
                (!process.stranded.empty() &&
                 process.stranded.contains({project.url, task.version}))) {
                continue;
            }
            const auto found = std::ranges::find_if(process.slots, [&](const Slot& slot) {
                return slot.id.name == task.name && slot.id.project == project.url;
            });
            Slot* const slot = found == process.slots.end() ? nullptr : &*found;
            const bool is_mid_slice =
                slot != nullptr && slot->is_scheduled &&
                slot->record->checkpoint_elapsed - slot->slice_began < time_slice;
            if (slot != nullptr && slot->state == AppState::quitting && !is_mid_slice) continue;
            all.push_back({&project, &task, &resources, slot, priority, is_mid_slice});
        }
    }
    std::ranges::stable_sort(all, std::greater{}, [](const Candidate& candidate) {
        return std::pair{candidate.priority, candidate.slot != nullptr};
    });

    // It lists only enough to fill the cards, but counts no task that a rule might keep off one.
    std::map<Processor, double> room{{std::nullopt, 2 * settings.cpus}};
    for (const Card& card : process.host.cards)
        room[card.id.vendor] += card.use == CardUse::used ? 1 : 0;
    std::vector<Candidate> listed;
    for (const Candidate& candidate : all) {
        const Resources& resources = *candidate.resources;
        double& left = room[resources.vendor];
        const bool fits = resources.vendor ? resources.gpus <= left + 1e-9 : left > 0;
        if (fits && !resources.vendor) left -= resources.cpus;
        if (fits && candidate.project->exclusions.empty()) left -= resources.gpus;
        if (fits || candidate.is_mid_slice) listed.push_back(candidate);
    }
    std::ranges::stable_sort(listed, std::greater{}, [](const Candidate& candidate) {
        return std::pair{candidate.resources->vendor.has_value(), candidate.is_mid_slice};
    });
    return listed;
}

void FakeBoinc::schedule() {
    Process& process = *process_;
    const std::vector<Candidate> wanted = candidates();
    const auto holds_cards = [](const Candidate& candidate) {
        return candidate.slot != nullptr && candidate.slot->is_in_memory();
    };
    Usage usage;
    Usage pending;
    for (const Candidate& candidate : wanted) {
        if (holds_cards(candidate)) occupy(pending, *candidate.resources, candidate.slot->cards);
    }

    std::vector<std::pair<const Candidate*, std::vector<int>>> chosen;
    double cpus = 0;
    for (const Candidate& candidate : wanted) {
        const Resources& resources = *candidate.resources;
        std::vector<int> cards;
        if (!resources.vendor) {
            if (cpus >= settings.cpus) continue;
        } else if (holds_cards(candidate)) {
            // No rule is looked at, so a running task stays on a card that is now excluded.
            cards = candidate.slot->cards;
            if (std::ranges::any_of(cards, [&](int card) {
                    return usage[{*resources.vendor, card}] + std::min(resources.gpus, 1.0) >
                           whole_card;
                })) {
                continue;
            }
            occupy(pending, resources, cards, -1);
        } else {
            const std::string& app = candidate.project->versions[candidate.task->version].app;
            cards = choose_cards(
                resources, cards_allowed(process.host, *candidate.project, app, *resources.vendor),
                usage, pending);
            if (cards.empty()) continue;
        }
        occupy(usage, resources, cards);
        cpus += resources.cpus;
        chosen.emplace_back(&candidate, std::move(cards));
    }

    bool a_card_is_being_left = false;
    for (Slot& slot : process.slots) {
        if (std::ranges::none_of(chosen,
                                 [&](const auto& one) { return one.first->slot == &slot; })) {
            preempt(slot);
            slot.is_scheduled = false;
        }
        a_card_is_being_left |= slot.resources.vendor && slot.state == AppState::quitting;
    }
    for (const auto& [candidate, cards] : chosen) {
        if (candidate->resources->vendor && a_card_is_being_left) continue;
        Slot* slot = candidate->slot;
        if (slot == nullptr) {
            slot = &make_slot(*candidate->project, *candidate->task);
            note("Starting task " + slot->id.name);
        }
        if (slot->state == AppState::executing || slot->state == AppState::quitting) continue;
        slot->cards = cards;
        launch(*slot);
        if (!std::exchange(slot->is_scheduled, true)) slot->slice_began = slot->elapsed;
        process.must_save = true;
    }
}

}  // namespace retime::fake
