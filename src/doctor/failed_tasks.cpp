#include "failed_tasks.hpp"

#include <fmt/core.h>

#include <algorithm>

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

// Also cards that have been excluded since, lest their failures be laid on the others.
std::vector<Card> cards_in_use_for(const Host& host, const AppVersion& version) {
    std::vector<Card> cards = host.cards;
    std::erase_if(cards, [&](const Card& card) {
        return card.id.vendor != version.resources.vendor || card.use != CardUse::used;
    });
    return cards;
}

// Many apps print their card's name. Some print every card's, which tells nothing.
std::optional<CardId> card_named_in(std::string output, std::vector<Card> cards) {
    // The longest first, as "GTX 980" is part of "GTX 980 Ti".
    std::ranges::sort(cards, std::greater{}, [](const Card& card) { return card.name.size(); });
    std::optional<CardId> named;
    for (const Card& card : cards) {
        const std::string name = lower_case(card.name);
        if (name.empty() || !contains(output, name)) continue;
        if (named || std::ranges::count(cards, card.name, &Card::name) > 1) return std::nullopt;
        named = card.id;
        for (auto at = output.find(name); at != std::string::npos; at = output.find(name, at + 1)) {
            output[at] = '\0';
        }
    }
    return named;
}

struct RunningTask {
    CardId card;
    double share = 0;
    WallTime since;
};

std::vector<RunningTask> tasks_on_cards(const Host& host, WallTime now) {
    std::vector<RunningTask> running_tasks;
    for (const Project& project : host.projects) {
        for (const Task& task : project.tasks) {
            if (const auto card = present_card(project, task)) {
                running_tasks.push_back({*card, project.resources_of(task).gpus,
                                         now - task.progress->in_this_process.value_or(Seconds{})});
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
    FailedTaskList(const boinc::DataDirFiles& files, const std::map<TaskId, TaskEnd>& reported,
                   const Project& project, WallTime now)
        : files_(files),
          reported_(reported),
          project_(project),
          now_(now),
          running_tasks_(tasks_on_cards(files.host, now)) {}

    std::vector<FailedTask> run() && {
        for (const Task& task : project_.tasks) {
            if (!task.finished || task.end.exit_status == 0) continue;
            add(task.name, task.end, &project_.versions[task.version],
                lower_case(boinc::error_output_of(files_, task)));
        }
        for (const auto& [task, end] : reported_) {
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
                  version != nullptr ? version->app : end.app,
                  end.at == WallTime{} ? now_ : end.at};  // it has no time while it uploads
        if (version == nullptr || *kind == FailureKind::not_started) return;
        const std::vector<Card> cards = cards_in_use_for(files_.host, *version);
        failed->card = card_named_in(std::string{output}, cards);
        if (!failed->card && version->resources.gpus <= 1) {
            failed->card = only_free_card(running_tasks_, cards, version->resources.gpus,
                                          end.at - end.elapsed);
        }
    }

    // What we saw for ourselves outranks any inference.
    void add(const TaskRun& run) {
        const bool went_wrong =
            run.outcome == TaskOutcome::failed || run.outcome == TaskOutcome::timed_out;
        if (!went_wrong || now_ - run.seen > memory_span) return;
        const FailureKind kind =
            run.outcome == TaskOutcome::failed ? FailureKind::app : FailureKind::time_limit;
        auto& failed = found_
                           .try_emplace(run.task, FailedTask{.task = run.task,
                                                             .kind = kind,
                                                             .elapsed = run.elapsed,
                                                             .ended = run.seen})
                           .first->second;
        if (!failed) return;
        const auto version = std::ranges::find(project_.versions, run.version, key_of);
        if (version != project_.versions.end()) failed->version = &*version;
        const auto card = std::ranges::find(files_.host.cards, run.card, &Card::id);
        if (card != files_.host.cards.end() && card->name == run.card_name) {
            failed->card = run.card;
        }
    }

    const boinc::DataDirFiles& files_;
    const std::map<TaskId, TaskEnd>& reported_;
    const Project& project_;
    WallTime now_;
    std::vector<RunningTask> running_tasks_;
    std::map<std::string, std::optional<FailedTask>>
        found_;  // empty for an end that was no failure
};

}  // namespace

std::vector<FailedTask> find_failed_tasks(const DoctorInput& input, const Project& project) {
    return FailedTaskList{input.files, input.reported, project, input.now}.run();
}

std::optional<CardId> card_named_by(const boinc::DataDirFiles& files, const Project& project,
                                    const Task& task) {
    return card_named_in(lower_case(boinc::error_output_of(files, task)),
                         cards_in_use_for(files.host, project.versions[task.version]));
}

std::vector<WallTime> successes_of(const DoctorInput& input, const Project& project,
                                   const std::function<bool(const std::string&)>& is_counted) {
    std::map<std::string, WallTime> ends;
    for (const LoggedJob& job : project.recent_jobs) ends.emplace(job.task, job.finished);
    for (const TaskRun& run : project.runs) {
        if (run.outcome == TaskOutcome::succeeded) ends.emplace(run.task, run.seen);
    }
    for (const Task& task : project.tasks) {
        if (!task.finished || task.end.exit_status != 0) continue;
        ends.emplace(task.name, task.end.at == WallTime{} ? input.now : task.end.at);
    }
    std::vector<WallTime> times;
    for (const auto& [task, end] : ends) {
        if (is_counted(task)) times.push_back(end);
    }
    return times;
}

std::string failure_text(const FailedTask& failed) {
    if (failed.kind == FailureKind::not_started) {
        return failed.task + ": its program could not be started";
    }
    return fmt::format("{}: {} after {}", failed.task,
                       failed.exit_status ? fmt::format("exit {}", *failed.exit_status) : "failed",
                       duration_text(failed.elapsed));
}

std::multimap<std::string, TaskRun> record_unseen_failures(
    boinc::DataDirFiles& files, const std::map<TaskId, TaskEnd>& reported, WallTime now) {
    std::multimap<std::string, TaskRun> added;
    for (Project& project : files.host.projects) {
        for (const FailedTask& failed : FailedTaskList{files, reported, project, now}.run()) {
            const bool timed_out = failed.kind == FailureKind::time_limit;
            if ((failed.kind != FailureKind::app && !timed_out) || !failed.card ||
                std::ranges::count(project.runs, failed.task, &TaskRun::task) > 0) {
                continue;
            }
            // Without an estimate, so that no speed is learnt from a card that was inferred.
            const TaskRun run{
                .task = failed.task,
                .version = key_of(*failed.version),
                .version_label = label_of(*failed.version),
                .card = failed.card,
                .card_name = std::ranges::find(files.host.cards, failed.card, &Card::id)->name,
                .limit = timed_out ? failed.elapsed : Seconds{},
                .elapsed = failed.elapsed,
                .outcome = timed_out ? TaskOutcome::timed_out : TaskOutcome::failed,
                .seen = failed.ended};
            project.runs.insert(
                std::ranges::upper_bound(project.runs, run.seen, {}, &TaskRun::seen), run);
            added.emplace(project.url, run);
        }
    }
    return added;
}

}  // namespace retime::doctor
