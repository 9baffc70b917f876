// The Client that deals with a real process, socket and folder.
#include "files.hpp"
#include "restart_costs.hpp"
#include "retime/client/client.hpp"
#include "retime/client/discovery.hpp"
#include "retime/os/clock.hpp"
#include "service/service.hpp"

namespace retime::client {
namespace {

class RealClient : public Client {
public:
    RealClient(os::Path data_dir, ServiceCommands commands, Seconds patience)
        : data_dir_(std::move(data_dir)), commands_(std::move(commands)), patience_(patience) {}

    const os::Path& data_dir() const override { return data_dir_; }

    std::optional<ClientProcess> process() override {
        auto found = find_client(data_dir_);
        if (!found || !process_ || found->id() != process_->id()) rpc_.reset();
        process_ = std::move(found);
        if (!process_) return std::nullopt;
        ClientProcess seen{process_->id(), process_->started(), process_->arguments()};
        if (const auto user = process_->credentials();
            user && user->user == os::acting_credentials().user) {
            seen.environment = process_->environment();
            seen.groups = user->groups;
            seen.groups.push_back(user->group);
            seen.root = os::Path{"/proc"} / std::to_string(seen.id.pid) / "root";
        }
        return seen;
    }

    bool is_alive(const ProcessId& id) override {
        const auto found = os::Process::find(id.pid);
        return found && found->id() == id;
    }

    bool is_from_this_boot(const ProcessId& id) override { return os::is_from_this_boot(id); }

    ClientStatus status() override { return call(&Rpc::status); }

    std::vector<ActiveTask> active_tasks() override {
        std::vector<ActiveTask> tasks = call(&Rpc::active_tasks);
        const bool pids_are_ours = running().shares_our_namespace("pid");
        for (ActiveTask& task : tasks) {
            // The RPC has only CPU time, which is a fraction of what a GPU task would lose.
            if (const auto checkpoint =
                    boinc::read_checkpoint(data_dir_, task.slot, task.id.name)) {
                task.saved = checkpoint->saved;
            }
            const auto app = os::Process::find(task.pid);
            task.has_exited = pids_are_ours && !app;
            if (app && app->parent() == running().id().pid) {
                task.process_age = os::now() - app->started();
            }
        }
        return tasks;
    }

    std::vector<Project> projects() override { return call(&Rpc::projects); }
    std::map<TaskId, TaskEnd> reported_tasks() override { return call(&Rpc::reported_tasks); }
    bool is_calling_server() override { return call(&Rpc::is_calling_server); }
    bool leaves_apps_in_memory() override { return call(&Rpc::leaves_apps_in_memory); }
    Preferences preferences() override { return call(&Rpc::preferences); }
    std::optional<WallTime> config_reread_at() override { return call(&Rpc::config_reread_at); }

    void set_mode(Activity activity, RunMode mode, Seconds duration) override {
        call([&](Rpc& rpc) { rpc.set_mode(activity, mode, duration); });
    }

    void suspend(const TaskId& task) override {
        call([&](Rpc& rpc) { rpc.suspend(task); });
    }

    void resume(const TaskId& task) override {
        call([&](Rpc& rpc) { rpc.resume(task); });
    }

    void resume_project(const std::string& url) override {
        call([&](Rpc& rpc) { rpc.resume_project(url); });
    }

    void set_no_new_tasks(const std::string& url, bool is_set) override {
        call([&](Rpc& rpc) { rpc.set_no_new_tasks(url, is_set); });
    }

    ClientIdentity identity() override { return call(&Rpc::identity); }
    std::string preferences_text() override { return call(&Rpc::preferences_text); }
    void read_preferences() override { call(&Rpc::reread_preferences); }

    void stage_config(const std::vector<ExcludeGpu>& rules) override {
        client::stage_config(data_dir_, rules);
    }

    void read_config(const TemporaryConfig& temporary) override {
        call([&](Rpc& rpc) { client::read_config(rpc, running(), data_dir_, temporary); });
    }

    void restore_config() override { client::restore_config(data_dir_); }

    ServiceSpec service() override { return identify_service(running(), data_dir_, commands_); }

    ServiceSpec check_restart(const boinc::DataDirFiles& files) override {
        ServiceSpec service = identify_service(running(), data_dir_, commands_);
        require_room(files);
        require_same_cards(running(), files, service.kind);
        return service;
    }

    void prepare_stop(const ServiceSpec& service) override {
        // The client may have read abort_jobs_on_exit from a file that has lost it since.
        constexpr Seconds clock_slack{0.05};
        const auto config = os::status_of(data_dir_ / "cc_config.xml");
        if (!config || config->changed() > running().started() - clock_slack) read_config({});
        Service{service, data_dir_, commands_}.write_stop_marker();
    }

    void stop(const ServiceSpec& service) override {
        stopped_user_ = running().credentials();
        call([&](Rpc& rpc) { Service{service, data_dir_, commands_}.stop(running(), rpc); });
        rpc_.reset();
    }

    void start(const ServiceSpec& service) override {
        Service{service, data_dir_, commands_}.start(
            stopped_user_.value_or(os::acting_credentials()));
    }

    void remove_stop_marker(const ServiceSpec& service) override {
        stopped_user_.reset();
        Service{service, data_dir_, commands_}.remove_stop_marker();
    }

    boinc::DataDirFiles read_files(bool is_running) override {
        boinc::DataDirFiles files = boinc::read_data_dir(data_dir_, is_running);
        if (is_running && process_) add_stop_losses(files, *process_);
        return files;
    }

    std::optional<os::FileStatus> state_file_status() override {
        return os::status_of(data_dir_ / "client_state.xml");
    }

    void sync_state_file() override { os::sync_folder_of(data_dir_ / "client_state.xml"); }

    void check_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits) override {
        client::check_edits(files, edits, process_.has_value());
    }

    os::Descriptor lock_files() override { return client::lock_files(data_dir_); }

    void write_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits,
                     const WriteHooks& hooks) override {
        client::write_edits(files, edits, hooks);
    }

    std::string config_text() override { return client::config_text(data_dir_); }

    void write_config(const std::string& text, const WriteHooks& hooks) override {
        client::write_config(data_dir_, text, hooks);
    }

private:
    const os::Process& running() const {
        if (!process_) throw Error(Failure::unavailable, "the client has stopped");
        return *process_;
    }

    // After a failure a reply may still be on its way, so the next call connects afresh.
    template <class Request>
    std::invoke_result_t<Request, Rpc&> call(const Request& request) try {
        if (!rpc_) {
            if (!running().is_alive()) throw Error(Failure::unavailable, "the client has stopped");
            rpc_.emplace(running(), data_dir_, patience_);
        }
        return std::invoke(request, *rpc_);
    } catch (...) {
        rpc_.reset();
        throw;
    }

    os::Path data_dir_;
    ServiceCommands commands_;
    Seconds patience_;
    std::optional<os::Process> process_;
    std::optional<Rpc> rpc_;
    std::optional<os::Credentials> stopped_user_;
};

}  // namespace

std::unique_ptr<Client> real_client(os::Path data_dir, ServiceCommands commands, Seconds patience) {
    return std::make_unique<RealClient>(std::move(data_dir), std::move(commands), patience);
}

}  // namespace retime::client
