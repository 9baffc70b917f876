// Learns how often each task checkpoints. The client shows only the time of the latest checkpoint.
#include <algorithm>

#include "retime/plan/decide.hpp"

namespace retime::plan {
namespace {

// A task's first checkpoint is expected after the period of its forerunner on that card.
CheckpointRecord first_record(const CheckpointRecords& records, const Project& project,
                              const Task& task) {
    const auto card = present_card(project, task);
    CheckpointRecord record{key_of(project.versions[task.version]) + ' ' +
                            (card ? to_string(*card) : "cpu")};
    for (const auto& [id, other] : records) {
        if (id.project != project.url || other.kind != record.kind || !other.period) continue;
        if (record.period_is_sure && !other.period_is_sure) continue;
        record.period = other.period;
        record.period_is_sure = other.period_is_sure;
    }
    return record;
}

void add_checkpoint(CheckpointRecord& record, Seconds saved, Seconds last_seen) {
    const Seconds gap = saved - record.saved;
    // There was none in the part of the gap that we saw, so a shorter rest cannot have held two.
    const bool is_one_period = saved - last_seen < last_seen - record.saved;
    if (is_one_period || !record.period || gap < *record.period) {
        record.period = gap;
        record.period_is_sure = is_one_period;
    }
    record.saved = saved;
}

// Of the tasks that have ended, one of each kind is kept, for those that follow.
void forget_ended(CheckpointRecords& records, const std::set<TaskId>& started, const Host& host) {
    std::set<std::pair<std::string, std::string>> kinds;
    for (const TaskId& id : started) {
        if (const auto record = records.find(id); record != records.end()) {
            kinds.emplace(id.project, record->second.kind);
        }
    }
    std::erase_if(records, [&](const auto& entry) {
        const auto& [id, record] = entry;
        if (started.contains(id)) return false;
        const auto project = std::ranges::find(host.projects, id.project, &Project::url);
        const bool has_version =
            project != host.projects.end() &&
            std::ranges::any_of(project->versions, [&](const AppVersion& version) {
                return entry.second.kind.starts_with(key_of(version));
            });
        return !has_version || !kinds.emplace(id.project, record.kind).second;
    });
}

}  // namespace

bool learn_checkpoints(Host& host, CheckpointRecords& records) {
    const CheckpointRecords before = records;
    std::set<TaskId> started;
    for (Project& project : host.projects) {
        for (Task& task : project.tasks) {
            if (task.finished || !task.progress) continue;
            Progress& progress = *task.progress;
            const TaskId& id = *started.insert({project.url, task.name}).first;
            if (!progress.in_this_process) continue;
            if (!records.contains(id)) records.emplace(id, first_record(records, project, task));
            CheckpointRecord& record = records.at(id);
            if (progress.saved > record.saved) {
                const auto run = std::ranges::find(project.runs, task.name, &TaskRun::task);
                add_checkpoint(record, progress.saved,
                               run == project.runs.end() ? Seconds{} : run->elapsed);
            }
            progress.checkpoint_period = record.period;
            progress.checkpoint_period_is_sure = record.period_is_sure;
        }
    }
    forget_ended(records, started, host);
    return records != before;
}

}  // namespace retime::plan
