#include "retime/watch/notifier.hpp"

#include "retime/client/systemd_run.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/report/report.hpp"

namespace retime::watch {
namespace {

constexpr std::size_t longest_queue = 1000;

}  // namespace

void Notifier::notify(const Event& event) {
    // A command that fails for only some events could otherwise keep itself busy for ever.
    if (command_.empty() || event.code == to_string(FindingCode::notify_failed)) return;
    if (lines_.size() == longest_queue) lines_.pop_front();
    lines_.push_back(report::to_json_line(event, os::host_name()));
    deliver();
}

bool Notifier::deliver() {
    if (deadline_ && (children_.back().has_ended() || os::system_clock().monotonic() > deadline_)) {
        collect();
    }
    while (!deadline_ && !lines_.empty()) start_next();
    return deadline_.has_value();
}

void Notifier::start_next() {
    while (!children_.empty() && children_.front().has_ended()) children_.pop_front();
    const os::Command command{.arguments = {"/bin/sh", "-c", command_},
                              .environment = os::own_environment(),
                              .privileged = true,
                              .kill_on_exit = true,
                              .input = std::move(lines_.front())};
    lines_.pop_front();
    const auto failure = failure_of([&] {
        // The service's sandbox has no network, and lets no mail program gain its rights.
        children_.emplace_back(client::outside_sandbox(command, patience_));
        deadline_ = os::system_clock().monotonic() + patience_;
    });
    if (failure) fail(std::string{"could not be run: "} + failure->what());
}

void Notifier::collect() {
    deadline_.reset();
    const os::DeferSignals defer_signals;
    const os::AsRoot root;  // safe: it only kills our own child, which may be root's
    const os::Outcome outcome = children_.back().finish(Seconds{});
    if (outcome.succeeded) return failure_.clear();
    fail(outcome.explanation());
}

// The command itself is not shown, as it may hold a password.
void Notifier::fail(const std::string& how) {
    failure_ = "--notify-command " + how;
}

std::optional<Finding> Notifier::delivery_failure() const {
    if (failure_.empty()) return std::nullopt;
    return Finding{.code = FindingCode::notify_failed,
                   .message = failure_,
                   .remedy =
                       "try the command by hand. No task is affected, and `boinc-retime log` "
                       "has the events that you missed",
                   .subject = "command"};
}

void Notifier::finish_deliveries() {
    const os::DeferSignals defer_signals;
    if (os::wait_until([this] { return !deliver(); }, patience_)) return;
    collect();
    if (!lines_.empty()) fail("was too slow, and missed " + count_of(lines_.size(), "event"));
    lines_.clear();
}

}  // namespace retime::watch
