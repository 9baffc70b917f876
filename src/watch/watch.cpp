#include "retime/watch/watch.hpp"

#include <algorithm>

#include "retime/commands/checks.hpp"

namespace retime::watch {
namespace {

using commands::DataDir;
using report::Report;

// Between passes, one small RPC this often tells whether a task has started or ended.
constexpr Seconds poll_interval{3};
constexpr Seconds poll_interval_while_waiting{1};
constexpr Seconds absent_client_interval{15};
constexpr Seconds retry_interval{30};
constexpr Seconds start_retry_interval{600};

class Watcher {
public:
    Watcher(const commands::Context& context, const commands::Options& options)
        : context_(context), options_(options) {}

    Report run() && {
        emit({EventKind::status, "watching " + context_.client.data_dir().native()});
        while (!context_.clock.is_interrupted() && pass()) {
            failure_of([&] { idle(); });  // a signal, which the loop sees for itself
        }
        if (may_hold_tasks_) let_tasks_go();
        return std::move(total_);
    }

private:
    // False if there is no use in going on.
    bool pass() {
        const Report report = commands::run_in_data_dir(
            context_, options_, access_for(options_),
            [&](DataDir& dir, Report& of_pass) { check_and_protect(dir, of_pass); });
        const bool is_hopeless = report.error && cannot_pass(*report.error);
        is_first_pass_ = false;
        failure_ = report.error ? std::optional{report.error->failure()} : std::nullopt;
        may_hold_tasks_ = !last_.decision.hold.empty() || (may_hold_tasks_ && report.error);
        if (!is_hopeless && (!context_.clock.is_interrupted() || report.changed)) {
            for (Event& event : news_.of(report, last_.decision)) emit(std::move(event));
        }

        const bool changed = total_.changed || report.changed;
        const bool restarted = total_.restarted || report.restarted;
        std::vector<report::RuleLine> rules = std::move(total_.rules);
        for (const report::RuleLine& line : report.rules) {
            std::erase_if(rules, [&](const auto& earlier) { return earlier.rule == line.rule; });
            rules.push_back(line);
        }
        total_ = report;
        total_.rules = std::move(rules);
        total_.changed = changed;
        total_.restarted = restarted;
        if (!is_hopeless) total_.error.reset();
        return !is_hopeless;
    }

    void check_and_protect(DataDir& dir, Report& report) {
        last_ = {.next_pass = retry_interval};
        client::ClientState state = dir.recover_and_read(true);
        // Later on, a card that dies is no reason to stop watching the rest.
        if (is_first_pass_) commands::require_known_cards(options_.speeds, state.host().cards);
        is_answering_ = state.process && !state.rpc_failure;
        // A client that the user stopped is left entirely alone.
        if (state.process) {
            last_ = commands::protect(dir, std::move(state), plan::Trigger::watch, report);
            report.plan = std::move(last_.plan);
            checks_.run_for_watcher(dir, last_, report);
            if (last_.error) throw Error{*last_.error};
            if (last_.decision.action == plan::Action::wait && !dir.is_dry_run()) {
                report.plan.drop_edits();
            }
        } else {
            last_.next_pass = plan::watch_interval;
        }
        // While a rescue is withheld, monitors should not see a watcher that has all in hand.
        if (last_.decision.action != plan::Action::wait || !last_.decision.is_withheld) {
            dir.record_success();
        }
    }

    // At the start these mean that we were set up wrongly. Later they may well pass.
    bool cannot_pass(const Error& error) const {
        const Failure failure = error.failure();
        if (context_.clock.is_interrupted()) return failure == Failure::left_stopped;
        return is_first_pass_ && (failure == Failure::usage || failure == Failure::permission);
    }

    // Returns early when there is something new to see.
    void idle() {
        os::Clock& clock = context_.clock;
        Seconds patience = last_.next_pass;
        if (failure_) {
            patience = failure_ == Failure::left_stopped ? start_retry_interval
                                                         : std::min(patience, retry_interval);
        }
        const auto has_client = [&] {
            bool is_there = false;
            failure_of([&] { is_there = context_.client.process().has_value(); });
            return is_there;
        };
        const Seconds interval = last_.decision.action == plan::Action::wait
                                     ? poll_interval_while_waiting
                                     : poll_interval;
        clock.wait(std::min(interval, patience));
        patience -= interval;
        if (!total_.client_was_running || failure_ == Failure::left_stopped) {
            clock.wait_until(has_client, patience, absent_client_interval);
        } else if (!is_answering_) {
            clock.wait(std::min(patience, absent_client_interval));
        } else {
            clock.wait_until([&] { return last_.poll.sees_change(context_.client); }, patience,
                             interval);
        }
    }

    void let_tasks_go() {
        const os::DeferSignals defer_signals;
        const Report report =
            commands::run_in_data_dir(context_, options_, access_for(options_),
                                      [](DataDir& dir, Report&) { dir.executor->recover(false); });
        // Another run that holds the lock has let them go itself.
        if (report.error && report.error->failure() != Failure::deferred)
            total_.error = report.error;
    }

    void emit(Event event) {
        if (options_.clients.all) event.data_dir = context_.client.data_dir();
        context_.events.emit(event);
    }

    const commands::Context& context_;
    const commands::Options& options_;
    News news_;
    commands::Checks checks_;
    Report total_;
    commands::ApplyResult last_{.next_pass = retry_interval};
    std::optional<Failure> failure_;
    bool is_first_pass_ = true;
    bool is_answering_ = false;
    bool may_hold_tasks_ = false;
};

}  // namespace

Report watch(const commands::Context& context, const commands::Options& options) {
    return Watcher{context, options}.run();
}

}  // namespace retime::watch
