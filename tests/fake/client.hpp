// The product's way to a FakeBoinc. Like the real Client, each run has its own.
#pragma once

#include "fake/boinc.hpp"

namespace retime::fake {

enum class Moment { before, after };

class FakeClient : public client::Client {
public:
    explicit FakeClient(FakeBoinc& boinc) : boinc_(boinc) {}

    // Told of every call by its name, before its effect and after it. It may throw.
    std::function<void(std::string_view call, Moment moment)> on_call;

    const os::Path& data_dir() const override { return boinc_.data_dir(); }

    std::optional<client::ClientProcess> process() override;
    bool is_alive(const ProcessId& process) override;
    bool is_from_this_boot(const ProcessId& process) override;

    client::ClientStatus status() override;
    std::vector<client::ActiveTask> active_tasks() override;
    std::vector<Project> projects() override;
    std::map<TaskId, TaskEnd> reported_tasks() override;
    bool is_calling_server() override;
    bool leaves_apps_in_memory() override;
    client::Preferences preferences() override;
    std::optional<WallTime> config_reread_at() override;
    void set_mode(Activity activity, RunMode mode, Seconds duration) override;
    void suspend(const TaskId& task) override;
    void resume(const TaskId& task) override;
    void resume_project(const std::string& url) override;
    void set_no_new_tasks(const std::string& url, bool is_set) override;
    client::ClientIdentity identity() override;
    std::string preferences_text() override;
    void read_preferences() override;
    void stage_config(const std::vector<ExcludeGpu>& rules) override;
    void read_config(const client::TemporaryConfig& temporary) override;
    void restore_config() override;

    ServiceSpec service() override;
    ServiceSpec check_restart(const boinc::DataDirFiles& files) override;
    void prepare_stop(const ServiceSpec& service) override;
    void stop(const ServiceSpec& service) override;
    void start(const ServiceSpec& service) override;
    void remove_stop_marker(const ServiceSpec& service) override;

    boinc::DataDirFiles read_files(bool is_running) override;
    std::optional<os::FileStatus> state_file_status() override;
    void sync_state_file() override;
    void check_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits) override;
    os::Descriptor lock_files() override;
    void write_edits(const boinc::DataDirFiles& files, const boinc::Edits& edits,
                     const client::WriteHooks& hooks) override;
    std::string config_text() override;
    void write_config(const std::string& text, const client::WriteHooks& hooks) override;

private:
    template <class Effect>
    auto call(std::string_view name, const Effect& effect);

    // As call, for the client that process() gave last, which must answer.
    template <class Effect>
    auto rpc(std::string_view name, const Effect& effect);

    FakeBoinc& boinc_;
    std::optional<ProcessId> process_;
};

}  // namespace retime::fake
