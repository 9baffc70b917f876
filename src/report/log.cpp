#include "retime/report/log.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "retime/model/text.hpp"

namespace retime::report {

void Log::say(const std::string& line) const {
    if (!wanted_) return;
    std::puts(printable(prefix_ + line).c_str());
    std::fflush(stdout);
}

void Log::tell(const Report& report) {
    // The figures in a message move from one look to the next.
    std::string failure = report.error ? report.error->what() : "";
    std::erase_if(failure, [](char c) { return c >= '0' && c <= '9'; });
    if (std::exchange(failure_, failure) != failure && report.error) {
        std::fputs((printable(prefix_) + error_text(*report.error)).c_str(), stderr);
    }
    if (report.error && !report.changed) return;

    if (std::exchange(client_runs_, report.client_was_running) != report.client_was_running) {
        say(report.client_was_running ? "the client is running" : "the client is not running");
    }
    std::set<FindingCode> codes;
    for (const Finding& finding : report.all_findings()) {
        if (finding.code == FindingCode::estimate_off)
            continue;  // never a reason for a watcher to act
        if (!codes_.contains(finding.code)) say(finding.message);
        codes.insert(finding.code);
    }
    codes_ = std::move(codes);

    const bool is_news =
        !std::exchange(would_change_, report.would_change()) && report.would_change();
    if (report.changed || report.restarted || is_news) {
        say(fmt::format("{} {} to protect {}",
                        is_news ? "would change" : "restarted the client and changed",
                        count_of(report.plan.changes.size(), "value"),
                        count_of(report.plan.risks.size(), "task")));
    }
}

}  // namespace retime::report
