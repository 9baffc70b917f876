// The dry run's Executor, and the making of either kind.
#include "retime/restart/executor.hpp"

#include "restart.hpp"

namespace retime::restart {
namespace {

using client::ClientState;

class DryRun : public Executor {
public:
    void recover(bool) override {}

    void refuse(const Error& obstacle) override {
        const bool may_pass = obstacle.failure() == Failure::deferred;
        add_finding(effects_.findings, {obstacle.finding().value_or(FindingCode::restart_blocked),
                                        may_pass ? Severity::warning : Severity::error,
                                        obstacle.what(), obstacle.remedy()});
    }

    void edit(const boinc::DataDirFiles&, const boinc::Edits&) override {}
    void hold(const ClientState&, const plan::Hold&) override {}
    void pause_gpu(const ClientState&, const Journal&) override {}
    void stop_and_edit(ClientState, const Journal&, const plan::Decision&,
                       const MakeEdits&) override {}
    void write_config(const ClientState&, const std::string&) override {}
    void read_config(const ClientState&, const std::vector<ExcludeGpu>&) override {}
    void finish() override {}
    void leave_waiting() override {}
    const Journal* journal() const override { return nullptr; }
};

}  // namespace

std::optional<Error> Executor::then_finish(const std::function<void()>& work) {
    auto failure = failure_of(work);
    auto worse = failure_of([&] { finish(); });
    return worse ? std::move(worse) : std::move(failure);
}

std::unique_ptr<Executor> real_executor(client::Client& client, store::Store& store,
                                        os::Clock& clock, Events& events, Seconds longest_pause) {
    return std::make_unique<Restart>(client, store, clock, events, longest_pause);
}

std::unique_ptr<Executor> dry_run_executor() {
    return std::make_unique<DryRun>();
}

}  // namespace retime::restart
