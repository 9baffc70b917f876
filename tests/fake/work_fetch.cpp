// Calls to the projects' servers, and the tasks that come of them.
#include <fmt/core.h>

#include "fake/boinc.hpp"
#include "retime/boinc/names.hpp"

namespace retime::fake {
namespace {

constexpr Seconds reported_tasks_kept{3600};
constexpr Seconds network_allowed_after_update{300};

// So that XmlValue::present() holds.
constexpr Span somewhere{1, 1};

void remove_task(Project& project, const std::string& name) {
    const auto task = std::ranges::find(project.tasks, name, &Task::name);
    const std::size_t workunit = task->workunit;
    project.tasks.erase(task);
    project.workunits.erase(project.workunits.begin() + static_cast<std::ptrdiff_t>(workunit));
    for (Task& other : project.tasks) other.workunit -= other.workunit > workunit ? 1 : 0;
}

bool uses(const Project& project, Processor processor) {
    return std::ranges::any_of(project.versions, [&](const AppVersion& version) {
        return version.resources.vendor == processor;
    });
}

}  // namespace

void FakeBoinc::add_task(const std::string& project, const NewTask& task) {
    change_host([&](Host& host) { receive(project_at(host, project), task); });
}

void FakeBoinc::set_flops(const std::string& project, std::size_t version, Flops flops) {
    change_host([&](Host& host) {
        project_at(host, project).versions.at(version).resources.flops.value = flops;
    });
}

void FakeBoinc::update(const std::string& project) {
    running().updates.insert(project);
    process_->network_allowed_until = time_ + network_allowed_after_update;
    reschedule();
}

bool FakeBoinc::is_network_suspended() const {
    return mode(Activity::network).current == RunMode::never &&
           time_ >= process_->network_allowed_until;
}

void FakeBoinc::install(const Project& project) {
    for (const AppVersion& version : project.versions) {
        for (const std::string& name : version.files) {
            data_dir_.write(os::Path{"projects"} / boinc::file_stem(project.url) / name, "an app");
        }
    }
}

void FakeBoinc::receive(Project& project, const NewTask& task) {
    const TaskId id{project.url, task.name};
    if (!records_.emplace(id, TaskRecord{task.job}).second) {
        throw std::logic_error("two tasks are named " + task.name);
    }
    project.workunits.push_back({task.name,
                                 project.versions.at(task.version).app,
                                 task.estimate,
                                 {task.bound, somewhere},
                                 task.own_resources});
    project.tasks.push_back({.name = task.name,
                             .workunit = project.workunits.size() - 1,
                             .version = task.version,
                             .suspended = task.is_suspended,
                             .deadline = now() + task.time_to_deadline,
                             .received = now()});
    if (task.elapsed > Seconds{0}) {
        const auto is_started = [](const auto& entry) { return entry.second.done > 0; };
        project.tasks.back().progress = {
            static_cast<int>(std::ranges::count_if(records_, is_started))};
        TaskRecord& record = records_.at(id);
        record.checkpoint_elapsed = task.elapsed;
        record.done = record.checkpoint_done = task.elapsed / task.job.work;
    }
    if (is_loaded() && process_->stranded.contains({project.url, task.version}) &&
        process_->host.client_version < std::array{8, 2, 9}) {
        end_task(id, exit_missing_coproc);
    }
}

// By the client's own estimates, so a wrong `flops` or DCF fetches too much or too little.
std::map<Processor, Seconds> FakeBoinc::shortfall() const {
    std::map<Processor, double> counts{{std::nullopt, settings.cpus}};
    for (const Card& card : process_->host.cards) {
        if (card.use == CardUse::used && !process_->gpus_are_paused) ++counts[card.id.vendor];
    }
    std::map<Processor, Seconds> queued;
    const auto add = [&](const Resources& resources, Seconds time) {
        queued[resources.vendor] += time * (resources.vendor ? resources.gpus : resources.cpus);
    };
    for (const Project& project : process_->host.projects) {
        for (const Task& task : project.tasks) {
            if (task.finished || task.suspended) continue;
            const Resources& resources = project.resources_of(task);
            add(resources, project.workunits[task.workunit].estimate / resources.flops.value *
                               project.dcf.value);
        }
    }
    for (const Slot& slot : process_->slots) {
        with_task(process_->host, slot.id, [&](const Project& project, const Task& task) {
            if (!task.suspended)
                add(slot.resources, -slot.estimate * project.dcf.value * slot.record->done);
        });
    }
    std::map<Processor, Seconds> wanted;
    for (const auto& [processor, count] : counts) {
        if (queued[processor] >= count * settings.min_buffer) continue;
        wanted[processor] =
            count * (settings.min_buffer + settings.extra_buffer) - queued[processor];
    }
    return wanted;
}

void FakeBoinc::call_a_server() {
    Process& process = *process_;
    std::vector<const Project*> projects;
    for (const Project& project : process.host.projects) {
        if (settings.servers.contains(project.url) &&
            (process.next_calls[project.url] <= time_ || process.updates.contains(project.url))) {
            projects.push_back(&project);
        }
    }
    if (projects.empty()) return;
    std::ranges::stable_sort(projects, std::greater{}, [&](const Project* project) {
        return settings.priorities[project->url];
    });

    const auto wanted = shortfall();
    for (const Project* project : projects) {
        Request request{now(), *project};
        if (!process.tasks_are_paused && !project->suspended && !project->no_new_tasks &&
            std::ranges::none_of(project->tasks, &Task::suspended)) {
            // With so odd a DCF it asks for a second's work, which brings one task.
            const bool is_odd = project->dcf.value < 0.02 || project->dcf.value > 80;
            for (const auto& [processor, time] : wanted) {
                if (uses(*project, processor)) request.work[processor] = is_odd ? Seconds{1} : time;
            }
        }
        bool is_due = process.updates.erase(project->url) > 0 || !request.work.empty();
        for (const Task& task : project->tasks) {
            if (!task.finished) continue;
            is_due = is_due || now() - task.end.at >= settings.report_delay;
            request.results.push_back(
                {task.name, task.version, project->workunits[task.workunit].estimate, task.end});
        }
        if (!is_due) continue;
        note("Sending scheduler request to " + project->url);
        Reply reply = settings.servers.at(project->url)->answer(request);
        const Seconds ends = time_ + reply.delay;
        process.call = {project->url, std::move(request.results), std::move(reply), ends};
        return poll_by(ends);
    }
}

void FakeBoinc::finish_call() {
    Process& process = *process_;
    const ServerCall call = *std::exchange(process.call, std::nullopt);
    Project& project = project_at(process.host, call.project);
    std::erase_if(process.reported, [&](const auto& entry) {
        return time_ - entry.second.second > reported_tasks_kept;
    });
    for (const Result& result : call.results) {
        TaskEnd end = result.end;
        end.app = project.versions[result.version].app;
        process.reported[{project.url, result.name}] = {end, time_};
        remove_task(project, result.name);
    }
    if (!project.has_app_info) {
        std::ranges::copy(call.reply.new_versions, std::back_inserter(project.versions));
        if (!call.reply.new_versions.empty()) install(project);
        for (const auto& [version, flops] : call.reply.flops) {
            project.versions.at(version).resources.flops.value = flops;
        }
    }
    for (const NewTask& task : call.reply.tasks) receive(project, task);
    note(fmt::format("Scheduler request completed: got {} new tasks", call.reply.tasks.size()));
    process.next_calls[project.url] = time_ + call.reply.backoff;
    process.must_save = true;
    reschedule();
}

// The server has booked these tasks to the host, and they never come.
void FakeBoinc::cut_off_call() {
    if (const auto call = std::exchange(process_->call, std::nullopt)) {
        tally_.never_arrived += static_cast<int>(call->reply.tasks.size());
    }
}

}  // namespace retime::fake
