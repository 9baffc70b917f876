#include <algorithm>
#include <set>

#include "fix.hpp"
#include "retime/client/discovery.hpp"
#include "retime/os/clock.hpp"
#include "retime/plan/timing.hpp"
#include "retime/report/log.hpp"

namespace retime::commands {
namespace {

// Between looks, one small RPC this often tells whether a task has started or ended.
constexpr Seconds glance_interval{3};
constexpr Seconds retry_interval{30};
constexpr Seconds start_retry_interval{600};

class WatchfulFix : public Fix {
public:
    using Fix::Fix;

    bool justifies_restart(const Plan& plan) override {
        for (const Risk& risk : plan.risks) {
            if (risk.basis == Basis::progress && risk.expected > risk.limit) {
                site_.written_off.insert(risk.task);
            }
        }
        return plan::is_due_now(plan);
    }

    // A watcher pauses only its own client, and another's tasks would spoil the measurement.
    bool needs_idle_cards(const View& view) override {
        const bool has_company =
            site_.options.all && (client::all_clients().size() > 1 ||
                                  !client::list_clients(site_.folder).unreachable.empty());
        return !has_company && Fix::needs_idle_cards(view);
    }

    // Tasks that never checkpoint give no good moment by themselves, once they overlap.
    std::vector<TaskId> tasks_to_keep_waiting(const View& view) override {
        const auto losses = excessive_losses(site_, view, Disruption::stop);
        const bool cards_can_drain = std::ranges::all_of(losses, [&](const Loss& loss) {
            return loss.has_checkpointed || runs_on_gpu(view.snapshot.host, loss.task);
        });
        const bool must_drain = !std::ranges::all_of(losses, &Loss::has_checkpointed);
        return must_drain && cards_can_drain ? site_.report.plan.unsafe_to_start
                                             : std::vector<TaskId>{};
    }
};

std::set<std::pair<TaskId, int>> processes_of(const std::vector<client::ActiveTask>& active) {
    std::set<std::pair<TaskId, int>> processes;
    for (const client::ActiveTask& task : active) {
        if (task.in_memory) processes.emplace(task.id, task.pid);
    }
    return processes;
}

class Watcher {
public:
    Watcher(const Options& options, report::Report& total)
        : options_(options),
          total_(total),
          folder_(require_data_folder(options)),
          log_(!options.quiet && !options.json, options.all ? folder_.native() : "") {}

    void run() {
        log_.say("watching " + folder_.native());
        while (!os::is_interrupted()) {
            const Seconds until_next = look();
            try {
                idle(until_next);
            } catch (const Error&) {
                // The client has gone, or we were told to. The next look will tell which.
                const os::DeferSignals defer_signals;
                os::wait_until(os::is_interrupted, glance_interval);
            }
        }
    }

private:
    // Returns how long the next one can wait.
    Seconds look() {
        report::Report report{.command = "fix", .dry_run = options_.dry_run};
        Seconds until_next = retry_interval;
        try {
            Site site{options_, report, folder_, options_.dry_run ? Access::look : Access::change};
            site.announce = [&](const std::string& line) { log_.say(line); };
            View view = begin(site);
            if (!has_looked_) require_known_cards(options_, view.snapshot.host.cards);
            processes_ = processes_of(view.active);
            until_next = plan::next_pass(view.snapshot.host);
            // A client that the user stopped is left entirely alone.
            if (view.client) WatchfulFix{site}.run(std::move(view));
            site.record_success();
        } catch (const Error& error) {
            if (is_hopeless(error)) throw;
            report.error = error;
            until_next = error.failure() == Failure::left_stopped
                             ? start_retry_interval
                             : std::min(until_next, retry_interval);
        }
        has_looked_ = true;
        if (!os::is_interrupted() || report.changed) log_.tell(report);
        report.error.reset();
        report.command = total_.command;
        report.changed = report.changed || total_.changed;
        report.restarted = report.restarted || total_.restarted;
        total_ = std::move(report);
        return until_next;
    }

    // At the start these mean that we were set up wrongly. Later they may well pass.
    bool is_hopeless(const Error& error) const {
        const Failure failure = error.failure();
        if (os::is_interrupted()) return failure == Failure::left_stopped;
        return !has_looked_ && (failure == Failure::usage || failure == Failure::permission);
    }

    // Returns early when there is something new to see.
    void idle(Seconds patience) {
        const auto client = client::find_client(folder_);
        if (!client) {
            os::wait_until([&] { return client::find_client(folder_).has_value(); }, patience,
                           5 * glance_interval);
            return;
        }
        std::optional<client::Rpc> rpc;
        try {
            rpc.emplace(*client, folder_);
        } catch (const Error&) {
            os::wait_until([] { return false; }, std::min(patience, 5 * glance_interval));
            return;
        }
        bool is_first = true;
        os::wait_until(
            [&] {
                return !std::exchange(is_first, false) &&
                       processes_of(rpc->active_tasks()) != processes_;
            },
            patience, glance_interval);
    }

    const Options& options_;
    report::Report& total_;
    os::Path folder_;
    report::Log log_;
    std::set<std::pair<TaskId, int>> processes_;
    bool has_looked_ = false;
};

}  // namespace

void watch(const Options& options, report::Report& report) {
    Watcher{options, report}.run();
}

}  // namespace retime::commands
