// One line on the terminal that says what a long step is doing, and leaves nothing behind.
#pragma once

#include <string>

namespace retime::report {

class ProgressLine {
public:
    // Silent unless wanted and standard error is a terminal.
    explicit ProgressLine(bool wanted);
    ProgressLine(const ProgressLine&) = delete;
    ~ProgressLine();

    void show(const std::string& step);

private:
    bool enabled_;
    std::string shown_;
};

}  // namespace retime::report
