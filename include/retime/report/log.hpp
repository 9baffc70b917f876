// Prints events as they come: a step on the terminal's last line, which leaves nothing behind, and
// the rest as a service's log.
#pragma once

#include "retime/model/event.hpp"

namespace retime::report {

class Log : public Events {
public:
    // Steps are shown only on a terminal. Failures go to standard error whatever is asked for.
    Log(bool shows_steps, bool shows_lines);
    Log(const Log&) = delete;
    ~Log() override;

    void emit(const Event& event) override;

private:
    void show_step(const std::string& step);

    bool shows_steps_;
    bool shows_lines_;
    std::string step_;
};

}  // namespace retime::report
