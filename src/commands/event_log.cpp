#include "retime/commands/event_log.hpp"

namespace retime::commands {

void EventLog::queue(std::vector<Event> events) {
    for (Event& event : events) {
        event.time = context_.clock.now();
        event.data_dir = context_.client.data_dir();
        queued_.push_back(std::move(event));
    }
}

void EventLog::add(const report::Report* report) {
    if (options_.dry_run) return queued_.clear();
    std::optional<DataDir> dir;
    failure_ = failure_of([&] {
        dir.emplace(context_, options_, Access::read_write);
        // An earlier run, or one beside us, may have told of some of this.
        if (!is_behind_) news_ = News{dir->store.standing_events()};
    });
    const StandingEvents before = news_.standing();
    if (report) queue(news_.of(*report));
    unwritten_.insert(unwritten_.end(), queued_.begin(), queued_.end());
    if (unwritten_.size() > store::Store::most_events) {
        unwritten_.erase(unwritten_.begin(), unwritten_.end() - store::Store::most_events);
    }

    if (!failure_ &&
        (is_behind_ || !unwritten_.empty() || !have_same_keys(before, news_.standing()))) {
        failure_ = failure_of([&] { dir->store.log(unwritten_, news_.standing()); });
    }
    is_behind_ = failure_.has_value();
    if (!is_behind_) unwritten_.clear();

    dir.reset();  // the command may well run boinc-retime
    for (const Event& event : std::exchange(queued_, {})) context_.events.notify(event);
}

Findings EventLog::findings() const {
    Findings findings;
    // Another run's lock is soon gone.
    if (failure_ && failure_->failure() != Failure::deferred) {
        findings.push_back({.code = FindingCode::events_not_recorded,
                            .message = std::string{"the log lacks events: "} + failure_->what(),
                            .remedy = failure_->remedy(),
                            .subject = "log"});
    }
    if (auto finding = context_.events.delivery_failure()) findings.push_back(std::move(*finding));
    return findings;
}

report::Report logged(report::Report report, const Context& context, const Options& options,
                      bool is_unattended) {
    std::vector<Event> actions = actions_of(report);
    if (actions.empty() && !is_unattended) return report;
    EventLog log{context, options};
    if (!is_unattended) log.queue(std::move(actions));
    log.add(is_unattended ? &report : nullptr);
    if (!report.error) add_findings(report.findings, log.findings());
    return report;
}

}  // namespace retime::commands
