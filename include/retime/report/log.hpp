// A service's output: a line when something happens, and nothing while things stay as they are.
#pragma once

#include <set>

#include "retime/report/report.hpp"

namespace retime::report {

class Log {
public:
    // Failures go to standard error even when the rest is not wanted.
    // A `subject` starts each line, where several logs share the output.
    explicit Log(bool wanted, const std::string& subject = {})
        : wanted_(wanted), prefix_(subject.empty() ? "" : subject + ": ") {}

    void say(const std::string& line) const;
    void tell(const Report& report);

private:
    bool wanted_;
    std::string prefix_;
    std::optional<bool> client_runs_;
    std::string failure_;
    bool would_change_ = false;
    std::set<FindingCode> codes_;
};

}  // namespace retime::report
