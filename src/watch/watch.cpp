#include "retime/watch/watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "retime/commands/checks.hpp"
#include "retime/commands/event_log.hpp"
#include "retime/commands/protection.hpp"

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
constexpr int passes_for_a_start = 5;  // a failing card loses a task every few seconds from then on
constexpr Seconds delivery_interval{0.1};

report::Wait wait_of(const plan::Decision& decision) {
    std::set<std::string> cards;
    for (const ExcludeGpu& rule : decision.hold.excluded) cards.insert(to_string(rule.card));
    return {decision.obstacle->what(),
            decision.is_withheld,
            decision.hold.suspended.size(),
            {cards.begin(), cards.end()}};
}

class Watcher {
public:
    Watcher(const commands::Context& context, const commands::Options& options)
        : context_(context), options_(options), log_(context, options) {}

    Report run() && {
        const Event start{EventKind::status, "watching " + context_.client.data_dir().native()};
        emit(start);
        log_.queue({start});
        show_heartbeat();
        while (!context_.clock.is_interrupted() && pass()) {
            failure_of([&] { idle(); });  // a signal, which the loop sees for itself
        }
        if (may_hold_tasks_) let_tasks_go();
        if (has_logged_ && !context_.is_handing_over()) log_the_end();
        context_.events.finish_deliveries();
        return std::move(total_);
    }

private:
    // False if there is no use in going on.
    bool pass() {
        bool has_entered = false;
        Report report = commands::run_in_data_dir(context_, options_, access_for(options_),
                                                  [&](DataDir& dir, Report& of_pass) {
                                                      has_entered = true;
                                                      check_and_protect(dir, of_pass);
                                                  });
        const bool is_hopeless = report.error && cannot_pass(*report.error);
        is_first_pass_ = false;
        failure_ = report.error ? std::optional{report.error->failure()} : std::nullopt;
        may_hold_tasks_ = !last_.decision.hold.empty() || (may_hold_tasks_ && report.error);
        if (!report.error) last_check_ = context_.clock.now();
        show_heartbeat();

        // Another run's turn is no trouble, and `status` tells if it lasts.
        const bool is_locked_out = !has_entered && failure_ == Failure::deferred;
        if (std::exchange(is_locked_out_, is_locked_out) != is_locked_out && is_locked_out) {
            emit({EventKind::waiting, "another run holds the lock, so this check waits its turn"});
        }
        if (is_hopeless && has_logged_) {
            log_.add(&report);  // our caller shows it
        } else if (context_.clock.is_interrupted() && report.error && !report.changed) {
            log_.queue(commands::actions_of(report));  // the signal is no failure to tell of
        } else if (!is_hopeless && !is_locked_out) {
            tell_news_of(report);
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
        unanswered_passes_ = state.process && state.rpc_failure ? unanswered_passes_ + 1 : 0;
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
            dir.record_success({store::Checker::Kind::watcher});
        }
    }

    // It is made anew each time, as the folder may have been. A dry run protects nothing.
    void show_heartbeat() {
        if (options_.dry_run) return;
        failure_of([&] {
            heartbeat_ = os::show_heartbeat(context_.client.data_dir(), {::getpid(), last_check_});
        });
    }

    // Our own output has all that is so when we start; the log has only what it lacked.
    void tell_news_of(Report& report) {
        const plan::Decision& decision = last_.decision;
        report.discarded = decision.discarded;
        report.at_stake = decision.at_stake;
        if (decision.action == plan::Action::wait) report.wait = wait_of(decision);
        add_findings(report.findings, log_.findings());
        const auto watchers = os::heartbeats_on(context_.client.data_dir());
        if (auto finding = commands::second_watcher(watchers)) report.findings.push_back(*finding);

        const StandingEvents before = news_.standing();
        std::vector<Event> events = news_.of(report);
        if (!events.empty() || !commands::have_same_keys(before, news_.standing()) ||
            log_.is_behind()) {
            log_.add(&report);
            has_logged_ = true;
        }
        for (Event& event : events) emit(std::move(event));
    }

    void log_the_end() {
        const os::DeferSignals defer_signals;
        heartbeat_ = {};
        if (!os::heartbeats_on(context_.client.data_dir()).empty()) {
            log_.queue({{EventKind::status, "a watcher has stopped, and another goes on"}});
            return log_.add();
        }
        failure_of([&] {
            DataDir{context_, options_, access_for(options_)}.store.set_checker(
                {store::Checker::Kind::stopped_watcher});
        });
        log_.queue({{.kind = EventKind::status,
                     .message = "the watcher has stopped, so new tasks are not protected",
                     .severity = Severity::warning}});
        log_.add();
    }

    // At the start these mean that we were set up wrongly. Later they may well pass.
    bool cannot_pass(const Error& error) const {
        const Failure failure = error.failure();
        if (context_.clock.is_interrupted()) return failure == Failure::left_stopped;
        return is_first_pass_ && (failure == Failure::usage || failure == Failure::permission);
    }

    // Returns early when there is something new to see.
    void idle() {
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
        wait(std::min(interval, patience));
        patience -= interval;
        if (!total_.client_was_running || failure_ == Failure::left_stopped) {
            wait_until(has_client, patience, absent_client_interval);
        } else if (unanswered_passes_ > 0) {
            const bool may_be_starting = unanswered_passes_ <= passes_for_a_start;
            if (!may_be_starting) wait(std::min(patience, absent_client_interval));
        } else {
            wait_until([&] { return last_.poll.sees_change(context_.client); }, patience, interval);
        }
    }

    // As the clock's own, but they hand --notify-command its next event meanwhile.
    void wait(Seconds time) {
        os::Clock& clock = context_.clock;
        const Seconds end = clock.monotonic() + time;
        clock.wait_until([&] { return !context_.events.deliver(); }, time, delivery_interval);
        clock.wait(end - clock.monotonic());
    }

    void wait_until(const std::function<bool()>& done, Seconds timeout, Seconds interval) {
        os::Clock& clock = context_.clock;
        const Seconds end = clock.monotonic() + timeout;
        while (!done() && clock.monotonic() < end)
            wait(std::min(interval, end - clock.monotonic()));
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
    commands::News news_;
    commands::EventLog log_;
    os::Descriptor heartbeat_;
    WallTime last_check_{};
    commands::Checks checks_;
    Report total_;
    commands::ApplyResult last_{.next_pass = retry_interval};
    std::optional<Failure> failure_;
    bool is_first_pass_ = true;
    bool has_logged_ = false;
    bool is_locked_out_ = false;
    int unanswered_passes_ = 0;
    bool may_hold_tasks_ = false;
};

}  // namespace

Report watch(const commands::Context& context, const commands::Options& options) {
    return Watcher{context, options}.run();
}

}  // namespace retime::watch
