// Runs --notify-command for each event, in order and one at a time, with the event as a line of
// JSON on its standard input. Nothing waits for the command until the process is about to end.
#pragma once

#include <deque>
#include <list>

#include "retime/model/event.hpp"
#include "retime/os/child.hpp"

namespace retime::watch {

class Notifier : public Events {
public:
    // Events are shown by `shown`. A command that outlasts `patience` is killed.
    Notifier(Events& shown, std::string command, Seconds patience = Seconds{30})
        : shown_(shown), command_(std::move(command)), patience_(patience) {}

    void emit(const Event& event) override { shown_.emit(event); }
    void notify(const Event& event) override;
    bool deliver() override;
    std::optional<Finding> delivery_failure() const override;
    void finish_deliveries() override;

private:
    void start_next();
    void collect();
    void fail(const std::string& how);

    Events& shown_;
    std::string command_;
    Seconds patience_;
    std::deque<std::string> lines_;
    std::list<os::Child> children_;    // the last may be at work; the others have been killed
    std::optional<Seconds> deadline_;  // while it is
    std::string failure_;
};

}  // namespace retime::watch
