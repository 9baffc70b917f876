#include "fake/client.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "retime/boinc/rules.hpp"
#include "retime/model/text.hpp"

namespace retime::fake {
namespace {

[[noreturn]] void throw_mid_edit(std::string_view what) {
    throw Error(Failure::deferred, fmt::format("{} mid-edit, so nothing was written", what),
                "run this again");
}

// Only the records of the apps' files, which a move reads from the text itself.
std::string state_text(Host& host) {
    std::string text = "<client_state>\n";
    for (Project& project : host.projects) {
        text += "<project><master_url>" + project.url + "</master_url></project>\n";
        for (const AppVersion& version : project.versions) {
            for (const std::string& name : version.files) {
                project.file_records.push_back(text.size());
                text += "<file><name>" + name + "</name><status>1</status></file>\n";
            }
        }
    }
    return text + "</client_state>\n";
}

bool set_value(Project& project, const Change& change) {
    const ValueId& id = change.id;
    if (id.field == Field::dcf) {
        project.dcf.value = change.new_value;
        return true;
    }
    const auto workunit = std::ranges::find(project.workunits, id.target, &Workunit::name);
    if (workunit != project.workunits.end()) {
        if (id.field == Field::bound) workunit->bound.value = Ops{change.new_value};
        if (id.field == Field::flops)
            workunit->own_resources.value().flops.value = Flops{change.new_value};
        return true;
    }
    const auto version = std::ranges::find(project.versions, id.target,
                                           [](const AppVersion& one) { return key_of(one); });
    if (id.field != Field::flops || version == project.versions.end()) return false;
    version->resources.flops.value = Flops{change.new_value};
    return true;
}

// Returns whether anything changed.
bool edit_host(Host& host, const boinc::Edits& edits) {
    bool is_sound = true;
    for (const Change& change : edits.changes) {
        is_sound &= set_value(project_at(host, change.id.project), change);
    }
    for (const Move& move : edits.moves) {
        Project& project = project_at(host, move.task.project);
        const auto task = std::ranges::find(project.tasks, move.task.name, &Task::name);
        const auto version = std::ranges::find(project.versions, key_of(move.to),
                                               [](const AppVersion& one) { return key_of(one); });
        is_sound &= task != project.tasks.end() && version != project.versions.end();
        if (is_sound) task->version = static_cast<std::size_t>(version - project.versions.begin());
    }
    if (!is_sound) throw Error(Failure::bug, "the edited state does not read back as planned");

    bool has_changed = edits.has_lasting_effect();
    for (Project& project : host.projects) {
        if ((project.suspended ? edits.resume_projects : edits.suspend_projects)
                .contains(project.url)) {
            project.suspended = !project.suspended;
            has_changed = true;
        }
        for (Task& task : project.tasks) {
            if (!(task.suspended ? edits.resume : edits.suspend).contains({project.url, task.name}))
                continue;
            task.suspended = !task.suspended;
            has_changed = true;
        }
    }
    return has_changed;
}

std::string with_rules(const std::string& config, const std::vector<ExcludeGpu>& rules) {
    std::string text;
    for (const ExcludeGpu& rule : rules) text += boinc::rule_text(rule) + '\n';
    return text.empty() ? config : boinc::with_options(config, text);
}

}  // namespace

template <class Effect>
auto FakeClient::call(std::string_view name, const Effect& effect) {
    const auto tell = [&](Moment moment) {
        if (on_call) on_call(name, moment);
    };
    boinc_.clock_.count_call();
    tell(Moment::before);
    if constexpr (std::is_void_v<decltype(effect())>) {
        effect();
        tell(Moment::after);
    } else {
        auto result = effect();
        tell(Moment::after);
        return result;
    }
}

template <class Effect>
auto FakeClient::rpc(std::string_view name, const Effect& effect) {
    return call(name, [&] {
        if (!boinc_.process_ || boinc_.process_->id != process_) {
            throw Error(Failure::unavailable, "the client has stopped");
        }
        boinc_.running();
        return effect();
    });
}

std::optional<client::ClientProcess> FakeClient::process() {
    return call("process", [&]() -> std::optional<client::ClientProcess> {
        if (boinc_.is_locked()) throw std::logic_error("process() would drop the client's lock");
        process_.reset();
        if (!boinc_.process_) return std::nullopt;
        process_ = boinc_.process_->id;
        return {
            {*process_, FakeClock::epoch + boinc_.process_->started, boinc_.settings.arguments}};
    });
}

bool FakeClient::is_alive(const ProcessId& process) {
    return call("is_alive", [&] { return boinc_.process_ && boinc_.process_->id == process; });
}

bool FakeClient::is_from_this_boot(const ProcessId& process) {
    return call("is_from_this_boot",
                [&] { return process.start_id.starts_with(fmt::format("{}/", boinc_.boot_)); });
}

client::ClientStatus FakeClient::status() {
    return rpc("status", [&] {
        client::ClientStatus status;
        for (const Activity activity : {Activity::tasks, Activity::gpu, Activity::network}) {
            status.modes[activity] = boinc_.mode(activity);
        }
        status.gpu_work_is_suspended =
            boinc_.process_->tasks_are_paused || boinc_.process_->gpus_are_paused;
        return status;
    });
}

std::vector<client::ActiveTask> FakeClient::active_tasks() {
    return rpc("active_tasks", [&] { return boinc_.active_tasks(); });
}

std::vector<Project> FakeClient::projects() {
    return rpc("projects", [&] {
        std::vector<Project> projects = boinc_.host().projects;
        for (Project& project : projects) {
            project.has_app_info = false;
            project.exclusions.clear();
        }
        return projects;
    });
}

std::map<TaskId, TaskEnd> FakeClient::reported_tasks() {
    return rpc("reported_tasks", [&] {
        std::map<TaskId, TaskEnd> ends;
        for (const auto& [task, report] : boinc_.process_->reported)
            ends.emplace(task, report.first);
        return ends;
    });
}

bool FakeClient::is_calling_server() {
    return rpc("is_calling_server", [&] { return boinc_.is_calling_server(); });
}

bool FakeClient::leaves_apps_in_memory() {
    return rpc("leaves_apps_in_memory", [&] { return boinc_.settings.leaves_apps_in_memory; });
}

client::Preferences FakeClient::preferences() {
    return rpc("preferences", [] { return client::Preferences{}; });
}

// Its cc_config.xml has no age, so nothing turns on this.
std::optional<WallTime> FakeClient::config_reread_at() {
    return rpc("config_reread_at", [] { return std::optional<WallTime>{}; });
}

void FakeClient::set_mode(Activity activity, RunMode mode, Seconds duration) {
    rpc("set_mode", [&] { boinc_.set_mode(activity, mode, duration); });
}

void FakeClient::suspend(const TaskId& task) {
    rpc("suspend", [&] { boinc_.set_suspended(task, true); });
}

void FakeClient::resume(const TaskId& task) {
    rpc("resume", [&] { boinc_.set_suspended(task, false); });
}

void FakeClient::resume_project(const std::string& url) {
    rpc("resume_project", [&] { boinc_.set_project_suspended(url, false); });
}

void FakeClient::set_no_new_tasks(const std::string& url, bool is_set) {
    rpc("set_no_new_tasks", [&] { boinc_.set_no_new_tasks(url, is_set); });
}

client::ClientIdentity FakeClient::identity() {
    return rpc("identity", [&] {
        std::vector<Card> cards = boinc_.host().cards;
        std::erase_if(cards, [](const Card& card) { return card.use != CardUse::used; });
        return client::ClientIdentity{
            {boinc_.settings.cpid},
            contains(boinc_.process_->config_at_start, "<allow_multiple_clients>1<"),
            cards};
    });
}

std::string FakeClient::preferences_text() {
    return rpc("preferences_text", [&] { return boinc_.settings.preferences; });
}

void FakeClient::read_preferences() {
    rpc("read_preferences", [] {});
}

void FakeClient::read_config(const client::TemporaryConfig& temporary) {
    rpc("read_config", [&] {
        boinc_.read_config(
            with_rules(temporary.text.value_or(boinc_.config_on_disk()), temporary.rules));
    });
}

void FakeClient::stage_config(const std::vector<ExcludeGpu>& rules) {
    call("stage_config", [&] { boinc_.staged_config = with_rules(boinc_.settings.config, rules); });
}

void FakeClient::restore_config() {
    call("restore_config", [&] { boinc_.staged_config.reset(); });
}

ServiceSpec FakeClient::service() {
    return call("service", [&] { return boinc_.settings.service; });
}

ServiceSpec FakeClient::check_restart(const boinc::DataDirFiles&) {
    return call("check_restart", [&] {
        if (!process_) throw Error(Failure::unavailable, "the client has stopped");
        return boinc_.settings.service;
    });
}

void FakeClient::prepare_stop(const ServiceSpec&) {
    rpc("prepare_stop", [&] {
        // The real one goes by the file's age, and rereads it only if it has changed.
        if (boinc_.process_->config_at_start != boinc_.settings.config) boinc_.read_config();
        boinc_.has_stop_marker_ = true;
    });
}

void FakeClient::stop(const ServiceSpec&) {
    rpc("stop", [&] {
        boinc_.quit();
        const auto has_gone = [&] { return !boinc_.process_ || boinc_.process_->id != process_; };
        if (!boinc_.clock_.wait_until(has_gone, Seconds{120}, Seconds{0.1})) {
            throw Error(Failure::unavailable, "the client has not stopped after 120 s");
        }
    });
}

// As for root, which starts only a client that it has stopped.
void FakeClient::start(const ServiceSpec& service) {
    call("start", [&] {
        if (service.kind != ServiceKind::none && !boinc_.has_stop_marker_) {
            throw Error(Failure::permission,
                        "the journal asks root to start a client that root did not stop");
        }
        boinc_.start();
    });
}

void FakeClient::remove_stop_marker(const ServiceSpec& service) {
    call("remove_stop_marker", [&] {
        if (service.kind == boinc_.settings.service.kind) boinc_.has_stop_marker_ = false;
    });
}

boinc::DataDirFiles FakeClient::read_files(bool) {
    return call("read_files", [&] {
        const Settings& settings = boinc_.settings;
        const os::Path path = data_dir() / "client_state.xml";
        if (!os::name_exists(data_dir())) {
            throw Error(Failure::no_data, "there is no " + path.native());
        }
        if (settings.state_file_is_damaged) {
            throw Error(Failure::bad_input, path.native() + ", line 1: the file is empty",
                        "do not start the client on this file", FindingCode::state_file_ignored);
        }
        const FakeBoinc::StateFile& saved = *boinc_.saved_;
        boinc::DataDirFiles files{data_dir(), {{path, "", saved.status}}, saved.host};
        files.editable.state.text = state_text(files.host);
        if (const std::string& config = boinc_.config_on_disk(); !config.empty()) {
            files.config = boinc::parse_client_config(config);
        }
        files.host.cards = boinc_.cards_under(files.config);
        set_exclusions(files.host, files.config);
        for (Project& project : files.host.projects) {
            const auto& jobs = boinc_.job_logs_[project.url];
            project.recent_jobs.assign(jobs.begin(), jobs.end());
            for (Task& task : project.tasks) {
                if (!task.progress) continue;
                const TaskRecord& record = boinc_.records_.at({project.url, task.name});
                Progress& progress = *task.progress;
                progress.elapsed = progress.saved = progress.fraction_done_at =
                    record.checkpoint_elapsed;
                progress.fraction_done = record.job.is_silent ? 0 : record.checkpoint_done;
                progress.fraction_saved = progress.fraction_done;
                progress.on_stop = record.job.checkpoints.on_stop;
            }
            if (settings.damaged_accounts.contains(project.url) && !project.tasks.empty()) {
                files.would_discard.push_back(fmt::format(
                    "all tasks of {}, as its account file is missing or damaged", project.name));
                files.findings.push_back(
                    {FindingCode::tasks_would_be_discarded, Severity::error,
                     "the client would discard " + files.would_discard.back()});
            }
        }
        return files;
    });
}

std::optional<os::FileStatus> FakeClient::state_file_status() {
    return call("state_file_status", [&] { return std::optional{boinc_.saved_->status}; });
}

void FakeClient::sync_state_file() {
    call("sync_state_file", [&] { boinc_.syncs_at_ = boinc_.time_; });
}

void FakeClient::check_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits) {
    call("check_edits", [&] {
        Host host = files.host;
        edit_host(host, edits);
    });
}

os::Descriptor FakeClient::lock_files() {
    return call("lock_files", [&] {
        if (boinc_.is_loaded()) throw_mid_edit("someone else started a client");
        int ends[2];
        if (::pipe2(ends, O_CLOEXEC) != 0) os::throw_errno("make", "a pipe");
        boinc_.lock_ = os::Descriptor{ends[0]};
        return os::Descriptor{ends[1]};
    });
}

void FakeClient::write_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits,
                             const client::WriteHooks& hooks) {
    call("write_edits", [&] {
        Host planned = files.host;
        const bool has_effect = edit_host(planned, edits);
        std::vector<client::Original> originals;
        if (has_effect) originals.push_back({"client_state", files.editable.state.text});
        hooks.before(originals);
        if (boinc_.process_) throw_mid_edit("someone else started a client");
        if (has_effect && boinc_.saved_->status != files.editable.state.status) {
            throw_mid_edit("client_state.xml was changed");
        }
        boinc_.clock_.throw_if_interrupted();
        if (!has_effect) return;
        call("replace_state_file", [&] {
            boinc_.change_host([&](Host& host) { edit_host(host, edits); });
            hooks.written();
        });
    });
}

std::string FakeClient::config_text() {
    return call("config_text", [&] { return boinc_.settings.config; });
}

void FakeClient::write_config(const std::string& text, const client::WriteHooks& hooks) {
    call("write_config", [&] {
        std::string& config = boinc_.settings.config;
        if (!config.empty()) hooks.before({{"cc_config", config}});
        config = text;
        hooks.written();
    });
}

}  // namespace retime::fake
