// Why a card that the client uses runs nothing. The causes follow the client's own steps:
// check_suspend_processing, RESULT::runnable, enforce_run_list, and work fetch.
#include <fmt/core.h>

#include <cmath>

#include "checks.hpp"
#include "retime/boinc/work_supply.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

using client::SuspendReason;

// What the user chose is only information.
struct IdleCause {
    std::string text;  // a clause
    std::string remedy;
    Severity severity = Severity::info;
    bool operator==(const IdleCause&) const = default;
};

// The client starts a task within a second or two, and saves its state file as it does.
constexpr Seconds time_to_start_a_task{90};
constexpr Seconds longest_download{1800};
constexpr Seconds second_backoff{1200};
constexpr ClientVersion first_to_keep_cpu_limit{8, 2, 14};

std::string exclusive_programs(const DoctorInput& input, std::string_view tag) {
    std::vector<std::string> names;
    const auto& file = input.files.cc_config;
    for (boinc::Scanner scanner{file ? std::string_view{file->text} : ""}; scanner.next();) {
        if (std::string name; scanner.read(tag, name)) names.push_back(std::move(name));
    }
    return names.empty() ? "" : fmt::format(" ({})", listed(first_few(names)));
}

IdleCause pause_for(const DoctorInput& input, SuspendReason reason, bool is_for_gpus) {
    const auto preference = [](std::string text, std::string_view tag, int value) {
        return IdleCause{
            std::move(text),
            fmt::format(
                "to work on regardless, change that in BOINC's computing preferences, or put "
                "<{0}>{1}</{0}> in global_prefs_override.xml and run boinccmd "
                "--read_global_prefs_override",
                tag, value)};
    };
    switch (reason) {
        case SuspendReason::batteries:
            return preference("the computer is on batteries", "run_on_batteries", 1);
        case SuspendReason::user_active:
            return preference("BOINC is set to pause while the computer is in use",
                              is_for_gpus ? "run_gpu_if_user_active" : "run_if_user_active", 1);
        case SuspendReason::no_recent_input:
            return preference("BOINC is set to pause when nobody has used the computer lately",
                              "suspend_if_no_recent_input", 0);
        case SuspendReason::cpu_usage:
            return preference("BOINC is set to pause while other programs keep the CPUs busy",
                              "suspend_cpu_usage", 0);
        case SuspendReason::time_of_day:
            return {"BOINC is set not to compute at this time of day",
                    "the daily schedule is in BOINC's computing preferences"};
        case SuspendReason::benchmarks:
            return {"BOINC is running its CPU benchmarks", "none is needed; they take a minute"};
        case SuspendReason::start_delay:
            return {"the client is waiting out its start_delay",
                    "none is needed; <start_delay> in " + cc_config_path(input) + " sets it"};
        case SuspendReason::exclusive_app: {
            const std::string_view tag = is_for_gpus ? "exclusive_gpu_app" : "exclusive_app";
            return {fmt::format("a program that is listed as an {} is running{}", tag,
                                exclusive_programs(input, tag)),
                    fmt::format("close the program, or take its <{}> out of {} and run boinccmd "
                                "--read_cc_config",
                                tag, cc_config_path(input))};
        }
        case SuspendReason::disk_size:
            return {"BOINC has used all the disk space that it may",
                    "free some space, or allow more in BOINC's computing preferences",
                    Severity::warning};
        case SuspendReason::operating_system:
            return {"the system has asked BOINC to pause", "none is needed; it ends by itself"};
        default:
            return {"the client has paused its work", "boinccmd --get_cc_status gives its reason"};
    }
}

std::optional<IdleCause> pause_of_all_cards(const DoctorInput& input) {
    const client::ClientStatus& status = input.live->status;
    for (const Activity activity : {Activity::tasks, Activity::gpu}) {
        const auto mode = status.modes.find(activity);
        if (mode == status.modes.end() || mode->second.current != RunMode::never) continue;
        const bool is_gpu = activity == Activity::gpu;
        const std::string command =
            fmt::format("run boinccmd --set_{}_mode auto", is_gpu ? "gpu" : "run");
        if (mode->second.permanent == RunMode::never) {
            return IdleCause{fmt::format("BOINC's {} mode is set to never", is_gpu ? "GPU" : "run"),
                             "to resume, " + command};
        }
        return IdleCause{
            fmt::format("a snooze has paused {} for another {}", is_gpu ? "GPU work" : "BOINC",
                        duration_text(mode->second.remaining)),
            "to end it now, " + command};
    }
    // The client updates the reason up to a second after the mode.
    for (const SuspendReason* reason : {&status.task_reason, &status.gpu_reason}) {
        if (*reason != SuspendReason::none && *reason != SuspendReason::user_request) {
            return pause_for(input, *reason, reason == &status.gpu_reason);
        }
    }
    return std::nullopt;
}

// What the running tasks take.
struct Load {
    std::set<CardId> busy_cards;
    std::map<std::string, int> of_project;
    std::map<std::pair<std::string, std::string>, int> of_app;
    double cpus_ahead = 0;  // of GPU tasks, and of the urgent CPU tasks that outrank them
    std::map<TaskId, const client::ActiveTask*> active;
    bool is_known = true;  // not while a task runs that the state file does not have yet
};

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

// One idle card, and one project.
class IdleCard {
public:
    IdleCard(const DoctorInput& input, const Load& load, const boinc::WorkSupply& supply,
             const Card& card, const Project& project)
        : input_(input), load_(load), supply_(supply), card_(card), project_(project) {
        if (const auto own = supply.projects.find(project.url); own != supply.projects.end()) {
            own_ = &own->second;
        }
    }

    // Returns a task that could start there now, if there is one.
    const Task* add_causes_to(std::vector<IdleCause>& causes) const {
        const auto add = [&](const std::optional<IdleCause>& cause) {
            if (cause && std::ranges::count(causes, *cause) == 0) causes.push_back(*cause);
        };
        bool lacks_tasks = true;
        for (const Task& task : project_.tasks) {
            if (task.finished || project_.resources_of(task).vendor != card_.id.vendor) continue;
            const client::ActiveTask* active = active_of(task);
            if (active != nullptr && (active->busy || active->scheduled)) continue;
            const auto cause = why_it_waits(task, active);
            if (!cause) return &task;
            add(cause);
            lacks_tasks = false;
        }
        if (lacks_tasks) add(why_no_tasks_come());
        return nullptr;
    }

private:
    const client::ActiveTask* active_of(const Task& task) const {
        if (!task.progress) return nullptr;
        const auto found = load_.active.find({project_.url, task.name});
        return found == load_.active.end() ? nullptr : found->second;
    }

    std::string project_command(std::string_view operation) const {
        return fmt::format("run boinccmd --project {} {}", shell_word(project_.url), operation);
    }

    std::string in_app_config(std::string_view change) const {
        return fmt::format(
            "{} in {}, and run boinccmd --read_cc_config", change,
            (boinc::project_folder(input_.files.folder, project_) / "app_config.xml").native());
    }

    IdleCause suspension() const {
        return {project_.name + " is suspended", "to resume it, " + project_command("resume")};
    }

    IdleCause suspended_tasks() const {
        const Task& first = *std::ranges::find_if(
            project_.tasks, [](const Task& task) { return task.suspended && !task.finished; });
        return {fmt::format("{} has suspended tasks, and is not asked for others meanwhile",
                            project_.name),
                fmt::format("to resume the first, run boinccmd --task {} {} resume",
                            shell_word(project_.url), shell_word(first.name))};
    }

    IdleCause network_suspension() const {
        return {"BOINC's network activity is suspended",
                "run boinccmd --set_network_mode auto, and check the daily schedule and transfer "
                "limit in BOINC's computing preferences"};
    }

    std::optional<IdleCause> why_it_cannot_use_card(const AppVersion& version,
                                                    const Resources& needs) const {
        for (const plan::CardAccess& access :
             plan::card_access(input_.host().cards, project_, version, needs)) {
            if (access.card->id != card_.id || access.is_given()) continue;
            if (access.obstacle == plan::Obstacle::excluded) {
                return IdleCause{
                    fmt::format("an exclude_gpu rule keeps {}'s {} off it", project_.name,
                                version.app),
                    fmt::format("attach a project that can use the card, or take the <exclude_gpu> "
                                "out of {} and run boinccmd --read_cc_config",
                                cc_config_path(input_))};
            }
            const std::string_view lacking =
                access.obstacle == plan::Obstacle::no_opencl ? "OpenCL" : "CUDA";
            return IdleCause{
                fmt::format("{}'s {} needs {}, which the client did not find for it", project_.name,
                            version.app, lacking),
                fmt::format("install the card's {} driver, and restart the client", lacking),
                Severity::warning};
        }
        return std::nullopt;
    }

    std::optional<IdleCause> why_it_waits(const Task& task,
                                          const client::ActiveTask* active) const {
        const AppVersion& version = project_.versions[task.version];
        const Resources& needs = project_.resources_of(task);
        if (project_.suspended) return suspension();
        if (auto cause = why_it_cannot_use_card(version, needs)) return cause;
        if (task.suspended) return suspended_tasks();
        if (input_.live->status.network_is_suspended &&
            (!task.is_downloaded || own_->apps_needing_network.contains(version.app))) {
            return network_suspension();
        }
        if (!task.is_downloaded && input_.now - task.received > longest_download) {
            return IdleCause{project_.name + "'s tasks have not finished downloading",
                             "boinccmd --get_file_transfers shows why, and boinccmd "
                             "--network_available tries again",
                             Severity::warning};
        }
        if (active != nullptr && active->is_postponed) {
            return IdleCause{
                fmt::format("{}'s {} has postponed its tasks", project_.name, version.app),
                "the app's reason is in the client's event log: run boinccmd --get_messages",
                Severity::warning};
        }
        if (needs.gpus > 1 && std::ceil(needs.gpus) > free_cards_for(version, needs)) {
            return IdleCause{fmt::format("{}'s {} takes {:g} cards at once, and fewer are free",
                                         project_.name, version.app, needs.gpus),
                             "attach a project whose tasks take one card"};
        }
        if (auto cause = why_too_many_run(version)) return cause;
        if (auto cause = why_no_cpu_is_left(version, needs)) return cause;
        return why_no_memory_is_left(task, active);
    }

    double free_cards_for(const AppVersion& version, const Resources& needs) const {
        const auto cards = plan::card_access(input_.host().cards, project_, version, needs);
        return static_cast<double>(
            std::ranges::count_if(cards, [&](const plan::CardAccess& access) {
                return access.is_given() && !load_.busy_cards.contains(access.card->id);
            }));
    }

    std::optional<IdleCause> why_too_many_run(const AppVersion& version) const {
        const auto cause = [&](std::string_view tag, int limit, std::string_view whose) {
            return IdleCause{
                fmt::format("{} lets {} run only {} at a time", tag, whose,
                            count_of(static_cast<std::size_t>(limit), "task")),
                in_app_config(fmt::format("write <{0}>{1}</{0}> or more", tag, limit + 1)),
                Severity::warning};
        };
        const auto of_app = load_.of_app.find({project_.url, version.app});
        if (version.max_concurrent > 0 && of_app != load_.of_app.end() &&
            of_app->second >= version.max_concurrent) {
            return cause("max_concurrent", version.max_concurrent,
                         project_.name + "'s " + version.app);
        }
        const auto of_project = load_.of_project.find(project_.url);
        if (project_.max_concurrent > 0 && of_project != load_.of_project.end() &&
            of_project->second >= project_.max_concurrent) {
            return cause("project_max_concurrent", project_.max_concurrent, project_.name);
        }
        return std::nullopt;
    }

    // GPU tasks may take one CPU more than there are, unless a newer client has a limit to keep.
    std::optional<IdleCause> why_no_cpu_is_left(const AppVersion& version,
                                                const Resources& needs) const {
        if (supply_.cpus <= 0) return std::nullopt;
        const double share = input_.live->preferences.cpu_share;
        const double usable = std::max(std::floor(supply_.cpus * share), 1.0);
        const double wanted = load_.cpus_ahead + needs.cpus;
        const bool is_strict = share < 1 && input_.host().client_version >= first_to_keep_cpu_limit;
        if (is_strict ? wanted <= usable : load_.cpus_ahead < usable || wanted <= usable + 1) {
            return std::nullopt;
        }
        return IdleCause{
            fmt::format(
                "no CPU is left for {}'s {}: it wants {:g}, and tasks that are urgent or on "
                "other cards have {:g} of BOINC's {:g}",
                project_.name, version.app, needs.cpus, load_.cpus_ahead, usable),
            in_app_config(fmt::format(
                "let BOINC use more CPUs, or put <app><name>{}</name><gpu_versions><gpu_usage>{:g}"
                "</gpu_usage><cpu_usage>0.1</cpu_usage></gpu_versions></app>",
                boinc::escaped(version.app), needs.gpus)),
            Severity::warning};
    }

    std::optional<IdleCause> why_no_memory_is_left(const Task& task,
                                                   const client::ActiveTask* active) const {
        if (active != nullptr && active->lacks_shared_memory) {
            return IdleCause{"the system has no shared memory left for another task",
                             "run fewer tasks at once, or raise kernel.shmall and kernel.shmmni",
                             Severity::warning};
        }
        const auto bound = own_->memory_bounds.find(project_.workunits[task.workunit].name);
        const double allowed = supply_.memory * input_.live->preferences.memory_share;
        const bool lacks_memory =
            active != nullptr
                ? active->lacks_memory
                : allowed > 0 && bound != own_->memory_bounds.end() && bound->second > allowed;
        if (!lacks_memory) return std::nullopt;
        return IdleCause{project_.name + "'s tasks are waiting for memory",
                         "let BOINC use more memory and swap space in its computing preferences",
                         Severity::warning};
    }

    // Nothing, if the client is about to ask for some, or the project is one for other processors.
    std::optional<IdleCause> why_no_tasks_come() const {
        const Vendor vendor = card_.id.vendor;
        if (own_->off_in_preferences.contains(vendor) ||
            own_->off_in_account_manager.contains(vendor)) {
            return IdleCause{
                fmt::format("{} is set not to use {} cards", project_.name, to_string(vendor)),
                fmt::format("turn them on in your preferences {}, and {}",
                            own_->off_in_preferences.contains(vendor) ? "on the project's site"
                                                                      : "at your account manager",
                            project_command("update"))};
        }
        std::optional<IdleCause> obstacle;
        bool can_use_it = false;
        for (const AppVersion& version : project_.versions) {
            if (version.resources.vendor != vendor) continue;
            obstacle = why_it_cannot_use_card(version, version.resources);
            can_use_it = can_use_it || !obstacle;
        }
        if (!can_use_it) return obstacle;
        if (project_.suspended) return suspension();
        if (project_.no_new_tasks) {
            return IdleCause{project_.name + " is set to no new tasks",
                             "to get more, " + project_command("allowmorework")};
        }
        if (std::ranges::any_of(project_.tasks, [](const Task& task) {
                return task.suspended && !task.finished;
            })) {
            return suspended_tasks();
        }
        if (input_.live->status.network_is_suspended) return network_suspension();
        return why_requests_bring_none();
    }

    std::optional<IdleCause> why_requests_bring_none() const {
        const Vendor vendor = card_.id.vendor;
        const std::string ask_again =
            fmt::format("{}, and read the server's answer with boinccmd --get_messages",
                        project_command("update"));
        if (own_->without_apps.contains(vendor)) {
            return IdleCause{
                fmt::format("{} has no app for {} cards now", project_.name, to_string(vendor)),
                "attach a project that has one"};
        }
        const auto cards = std::ranges::count(input_.host().cards, CardUse::used, &Card::use);
        if (own_->uploading > 2 * std::max<std::ptrdiff_t>(supply_.cpus, cards)) {
            return IdleCause{
                fmt::format("{} is not asked for tasks while so many wait to be uploaded",
                            project_.name),
                "boinccmd --get_file_transfers shows why, and boinccmd --network_available tries "
                "again",
                Severity::warning};
        }
        if (own_->failed_requests >= 3) {
            return IdleCause{project_.name + "'s server cannot be reached", ask_again,
                             Severity::warning};
        }
        if (const auto backoff = own_->backoffs.find(vendor);
            backoff != own_->backoffs.end() && backoff->second.interval >= second_backoff) {
            return IdleCause{
                project_.name + " has sent no tasks for it, though asked more than once",
                ask_again + "; it may lack work, or want more disk space or a newer driver",
                Severity::warning};
        }
        if (own_->no_requests_until - input_.now > second_backoff) {
            return IdleCause{project_.name + "'s server has told the client not to ask for a while",
                             ask_again};
        }
        return std::nullopt;
    }

    static inline const boinc::ProjectSupply unknown_supply;

    const DoctorInput& input_;
    const Load& load_;
    const boinc::WorkSupply& supply_;
    const Card& card_;
    const Project& project_;
    const boinc::ProjectSupply* own_ = &unknown_supply;
};

std::vector<IdleCause> causes_for(const DoctorInput& input, const Load& load,
                                  const boinc::WorkSupply& supply, const Card& card) {
    if (input.host().projects.empty()) {
        return {{"BOINC is attached to no project", "add one in the BOINC Manager"}};
    }
    std::vector<IdleCause> causes;
    for (const Project& project : input.host().projects) {
        const Task* ready = IdleCard{input, load, supply, card, project}.add_causes_to(causes);
        if (ready == nullptr) continue;
        const bool has_had_time = input.now - input.live->saved_at > time_to_start_a_task;
        if (!has_had_time || !ready->is_downloaded) return {};
        return {
            {fmt::format("the client does not start {}'s waiting tasks, for a reason that it "
                         "does not show",
                         project.name),
             fmt::format("the other tasks may have taken its memory, Docker may be missing, or an "
                         "exclude_gpu that took the app's last card may hold until the client is "
                         "restarted. To have the client log why, put <cpu_sched_debug>1"
                         "</cpu_sched_debug> among the <log_flags> in {}, and run boinccmd "
                         "--read_cc_config",
                         cc_config_path(input)),
             Severity::warning}};
    }
    return causes;
}

Finding idle_finding(const std::vector<Card>& cards, std::vector<IdleCause> causes) {
    std::ranges::stable_sort(causes, std::greater{}, &IdleCause::severity);
    Finding finding{.code = FindingCode::card_idle,
                    .severity = causes.front().severity,
                    .message = fmt::format("{} {} idle, as {}", labels_of(cards),
                                           cards.size() == 1 ? "is" : "are", causes.front().text),
                    .remedy = causes.front().remedy,
                    .subject = to_string(cards.front().id) + ' ' + causes.front().remedy};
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

    const boinc::WorkSupply supply = boinc::parse_work_supply(input.files.editable.state.text);
    std::vector<std::pair<std::vector<IdleCause>, std::vector<Card>>> groups;
    for (const Card& card : cards) {
        std::vector<IdleCause> causes = causes_for(input, load, supply, card);
        if (causes.empty()) continue;
        const auto same =
            std::ranges::find_if(groups, [&](const auto& group) { return group.first == causes; });
        (same != groups.end() ? *same : groups.emplace_back(std::move(causes), std::vector<Card>{}))
            .second.push_back(card);
    }
    for (const auto& [causes, idle] : groups) findings.push_back(idle_finding(idle, causes));
}

}  // namespace retime::doctor
