// Finds the cards in use that run nothing, and gathers the causes for each.
#include <fmt/core.h>

#include "idle_causes.hpp"

namespace retime::doctor {
namespace {

// The client starts a task within a second or two, and saves its state file as it does.
constexpr Seconds time_to_start_a_task{90};

Load load_of(const DoctorInput& input) {
    Load load;
    for (const client::ActiveTask& active : input.live->active) {
        load.active[active.id] = &active;
        if (!active.busy && !active.scheduled) continue;
        bool is_on_file = false;
        with_task(input.host(), active.id, [&](const Project& project, const Task& task) {
            is_on_file = true;
            const Resources& needs = project.resources_of(task);
            ++load.of_project[project.url];
            ++load.of_app[{project.url, project.versions[task.version].app}];
            if (needs.vendor || active.is_urgent) load.cpus_ahead += needs.cpus;
            for (const Card& card : input.host().cards) {
                // The client names no card where there is only one, or while the task quits.
                if (card.id.vendor == needs.vendor &&
                    (active.cards.empty() ||
                     std::ranges::count(active.cards, card.id.device_num) > 0)) {
                    load.busy_cards.insert(card.id);
                }
            }
        });
        load.is_known = load.is_known && is_on_file;
    }
    return load;
}

// Returns a task that could start on the card now, if there is one.
const Task* add_causes(const IdleCard& idle, std::vector<IdleCause>& causes) {
    // Tasks that wait for one reason would each bring a remedy of their own.
    const auto add = [&](const std::optional<IdleCause>& cause) {
        if (cause && std::ranges::count(causes, cause->text, &IdleCause::text) == 0) {
            causes.push_back(*cause);
        }
    };
    const Project& project = idle.project;

    bool lacks_tasks = true;
    for (const Task& task : project.tasks) {
        if (task.finished || project.resources_of(task).vendor != idle.card.id.vendor) continue;
        const auto found = idle.load.active.find({project.url, task.name});
        const client::ActiveTask* active =
            found == idle.load.active.end() ? nullptr : found->second;
        if (active != nullptr && (active->busy || active->scheduled)) continue;
        const auto cause = why_task_waits(idle, task, active);
        if (!cause) return &task;
        add(cause);
        lacks_tasks = false;
    }
    if (lacks_tasks) add(why_no_tasks_come(idle));
    return nullptr;
}

IdleCause hidden_cause(const DoctorInput& input, const Project& project) {
    return {
        fmt::format("BOINC does not start {}'s waiting tasks, and does not show why", project.name),
        fmt::format("to have BOINC log why, put <cpu_sched_debug>1</cpu_sched_debug> among the "
                    "<log_flags> in {}, and run {}. Memory may be short, or Docker missing. If "
                    "an exclude_gpu rule once took the app's last card, restart BOINC",
                    cc_config_path(input), reread_command(input)),
        Severity::warning};
}

bool has_app_for(const Project& project, Vendor vendor) {
    return std::ranges::any_of(
               project.versions,
               [&](const AppVersion& version) { return version.resources.vendor == vendor; }) ||
           std::ranges::any_of(project.workunits, [&](const Workunit& workunit) {
               return workunit.own_resources && workunit.own_resources->vendor == vendor;
           });
}

// None, if a task is about to start or to come.
std::vector<IdleCause> causes_for(const DoctorInput& input, const Load& load,
                                  boinc::WorkSupply& supply, const Card& card) {
    std::vector<IdleCause> causes;
    bool has_app = false;
    for (const Project& project : input.host().projects) {
        has_app = has_app || has_app_for(project, card.id.vendor);
        const Task* ready =
            add_causes({input, load, supply, card, project, supply.projects[project.url]}, causes);
        if (ready == nullptr) continue;
        const bool has_had_time = input.now - input.live->saved_at > time_to_start_a_task;
        if (!has_had_time || !ready->is_downloaded) return {};
        return {hidden_cause(input, project)};
    }
    if (causes.empty() && !has_app) {
        return {{fmt::format("no project has sent an app for {} cards", to_string(card.id.vendor)),
                 "attach a project that has such an app, and allow the cards in your preferences "
                 "on its site"}};
    }
    return causes;
}

Finding idle_finding(const std::vector<Card>& cards, std::vector<IdleCause> causes) {
    std::ranges::stable_sort(causes, std::greater{}, &IdleCause::severity);
    const IdleCause& first = causes.front();
    Finding finding{.code = FindingCode::card_idle,
                    .severity = first.severity,
                    .message = fmt::format("{} {} idle, as {}", labels_of(cards),
                                           cards.size() == 1 ? "is" : "are", first.text),
                    .remedy = first.remedy,
                    .subject = to_string(cards.front().id) + ' ' + first.remedy};
    if (causes.size() == 1) return finding;
    for (const IdleCause& cause : causes) {
        finding.evidence.push_back(cause.text);
        if (cause.remedy != finding.remedy) finding.more_remedies.push_back(cause.remedy);
    }
    return finding;
}

}  // namespace

void check_idle_cards(const DoctorInput& input, Findings& findings) {
    if (!input.live) return;
    std::vector<Card> cards = input.host().cards;
    std::erase_if(cards, [&](const Card& card) {
        return card.use != CardUse::used || awaits_restart(input, card.id.vendor) ||
               !input.files.detection.cards_in_use.contains(card.id.vendor);
    });
    if (cards.empty()) return;
    if (const auto pause = pause_of_all_cards(input)) {
        findings.push_back(idle_finding(cards, {*pause}));
        return;
    }
    const Load load = load_of(input);
    std::erase_if(cards, [&](const Card& card) { return load.busy_cards.contains(card.id); });
    if (cards.empty() || !load.is_known || input.live->status.gpu_work_is_suspended) return;

    boinc::WorkSupply supply = boinc::parse_work_supply(input.files.editable.state.text);
    std::vector<std::pair<std::vector<IdleCause>, std::vector<Card>>> groups;
    for (const Card& card : cards) {
        std::vector<IdleCause> causes = causes_for(input, load, supply, card);
        if (causes.empty()) continue;
        const auto same =
            std::ranges::find_if(groups, [&](const auto& group) { return group.first == causes; });
        if (same != groups.end()) {
            same->second.push_back(card);
        } else {
            groups.emplace_back(std::move(causes), std::vector{card});
        }
    }
    for (const auto& [causes, idle] : groups) findings.push_back(idle_finding(idle, causes));
}

}  // namespace retime::doctor
