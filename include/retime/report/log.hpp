// Prints events as they come: a step on the terminal's last line, which leaves nothing behind, and
// the rest as a service's log.
#pragma once

#include <chrono>

#include "retime/model/event.hpp"

namespace retime::report {

class Log : public Events {
public:
    // Away from a terminal, the only steps shown are those that begin "Waiting". Failures go to
    // standard error whatever is asked for.
    Log(bool shows_steps, bool shows_lines);
    Log(const Log&) = delete;
    ~Log() override;

    void emit(const Event& event) override;

private:
    void show_step(const std::string& step);
    void show_wait(const std::string& step);

    bool shows_steps_;
    bool shows_lines_;
    std::string step_;
    std::chrono::steady_clock::time_point next_wait_;
};

}  // namespace retime::report
