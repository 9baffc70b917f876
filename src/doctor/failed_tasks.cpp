#include "failed_tasks.hpp"

#include "checks.hpp"
#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

constexpr Seconds memory_span = std::chrono::days{7};

// By BOINC's exit codes. Before 7.0.27, all three limits shared one.
std::optional<FailureKind> kind_of(const TaskEnd& end, std::string_view output) {
    switch (end.exit_status) {
        case 196: return FailureKind::disk_limit;
        case 197: return FailureKind::time_limit;
        case 198: return FailureKind::memory_limit;
        case -177:
            if (contains(output, "disk usage")) return FailureKind::disk_limit;
            if (contains(output, "memory exceeded")) return FailureKind::memory_limit;
            return contains(output, "time exceeded") ? std::optional{FailureKind::time_limit}
                                                     : std::nullopt;
        case 194: return FailureKind::hung_at_exit;
        case -185: return FailureKind::not_started;
        default:
            if (outcome_of(end.exit_status, end.elapsed) != TaskOutcome::failed)
                return std::nullopt;
            return FailureKind::app;
    }
}

bool blames_kernel_image(std::string_view output) {
    return contains(output, "no kernel image") || contains(output, "nokernelimage") ||
           contains(output, "no_binary_for_gpu") || contains(output, "invalid device function");
}

// Many apps print their card's name. Some print every card's, which tells nothing.
std::optional<CardId> card_named_in(std::string_view output, const std::vector<Card>& cards) {
    std::vector<Card> named = cards;
    std::erase_if(named, [&](const Card& card) {
        return card.name.empty() || !contains(output, lower_case(card.name));
    });
    return named.size() == 1 ? std::optional{named.front().id} : std::nullopt;
}

struct RunningTask {
    CardId card;
    double share = 0;
    WallTime since;
};

std::vector<RunningTask> tasks_on_cards(const DoctorInput& input) {
    std::vector<RunningTask> running_tasks;
    for (const Project& project : input.host().projects) {
        for (const Task& task : project.tasks) {
            if (const auto card = present_card(project, task)) {
                running_tasks.push_back(
                    {*card, project.resources_of(task).gpus,
                     input.now - task.progress->in_this_process.value_or(Seconds{})});
            }
        }
    }
    return running_tasks;
}

// A failing card works through the queue while the good ones stay busy with one task each.
std::optional<CardId> only_free_card(const std::vector<RunningTask>& running_tasks,
                                     std::vector<Card> cards, double share, WallTime started) {
    std::map<CardId, double> taken;
    for (const RunningTask& running : running_tasks) {
        if (running.since < started) taken[running.card] += running.share;
    }
    constexpr double whole_card = 1 + 1e-6;
    std::erase_if(cards, [&](const Card& card) { return taken[card.id] + share > whole_card; });
    return cards.size() == 1 ? std::optional{cards.front().id} : std::nullopt;
}

const AppVersion* only_version_of(const Project& project, const std::string& app) {
    if (std::ranges::count(project.versions, app, &AppVersion::app) != 1) return nullptr;
    return &*std::ranges::find(project.versions, app, &AppVersion::app);
}

class FailedTaskList {
public:
    FailedTaskList(const DoctorInput& input, const Project& project)
        : input_(input), project_(project), running_tasks_(tasks_on_cards(input)) {}

    std::vector<FailedTask> run() && {
        for (const Task& task : project_.tasks) {
            if (!task.finished || task.end.exit_status == 0) continue;
            add(task.name, task.end, &project_.versions[task.version],
                lower_case(boinc::error_output_of(input_.files, task)));
        }
        for (const auto& [task, end] : input_.reported) {
            if (task.project == project_.url) {
                add(task.name, end, only_version_of(project_, end.app), "");
            }
        }
        for (const TaskRun& run : project_.runs) add(run);

        std::vector<FailedTask> failed_tasks;
        for (auto& [name, failed] : found_) {
            if (failed) failed_tasks.push_back(std::move(*failed));
        }
        return failed_tasks;
    }

private:
    void add(const std::string& task, const TaskEnd& end, const AppVersion* version,
             std::string_view output) {
        std::optional<FailedTask>& failed = found_[task];
        const auto kind = kind_of(end, output);
        if (failed || !kind) return;
        failed = {task,
                  *kind,
                  end.elapsed,
                  version,
                  {},
                  blames_kernel_image(output),
                  end.exit_status,
                  version != nullptr ? version->app : end.app};
        if (version == nullptr || *kind == FailureKind::not_started) return;
        // Also cards that have been excluded since, lest their failures be laid on the others.
        std::vector<Card> cards = input_.host().cards;
        std::erase_if(cards, [&](const Card& card) {
            return card.id.vendor != version->resources.vendor || card.use != CardUse::used;
        });
        failed->card = card_named_in(output, cards);
        if (!failed->card && version->resources.gpus <= 1) {
            failed->card = only_free_card(running_tasks_, cards, version->resources.gpus,
                                          end.at - end.elapsed);
        }
    }

    // What we saw for ourselves outranks any inference.
    void add(const TaskRun& run) {
        const bool went_wrong =
            run.outcome == TaskOutcome::failed || run.outcome == TaskOutcome::timed_out;
        if (!went_wrong || input_.now - run.seen > memory_span) return;
        const FailureKind kind =
            run.outcome == TaskOutcome::failed ? FailureKind::app : FailureKind::time_limit;
        auto& failed =
            found_.try_emplace(run.task, FailedTask{run.task, kind, run.elapsed}).first->second;
        if (!failed) return;
        const auto version = std::ranges::find(project_.versions, run.version, key_of);
        if (version != project_.versions.end()) failed->version = &*version;
        const auto card = std::ranges::find(input_.host().cards, run.card, &Card::id);
        if (card != input_.host().cards.end() && card->name == run.card_name) {
            failed->card = run.card;
        }
    }

    const DoctorInput& input_;
    const Project& project_;
    std::vector<RunningTask> running_tasks_;
    std::map<std::string, std::optional<FailedTask>>
        found_;  // empty for an end that was no failure
};

}  // namespace

std::vector<FailedTask> find_failed_tasks(const DoctorInput& input, const Project& project) {
    return FailedTaskList{input, project}.run();
}

}  // namespace retime::doctor
