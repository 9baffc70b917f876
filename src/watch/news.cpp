#include <fmt/core.h>

#include <utility>

#include "retime/model/text.hpp"
#include "retime/watch/watch.hpp"

namespace retime::watch {
namespace {

// The figures in a message move from one pass to the next.
std::string without_figures(std::string message) {
    std::erase_if(message, [](char c) { return c >= '0' && c <= '9'; });
    return message;
}

std::string wait_text(const plan::Decision& decision) {
    std::string text = fmt::format("waiting, as {}", decision.obstacle->what());
    if (const std::size_t count = decision.hold.suspended.size(); count > 0) {
        text += fmt::format(". Holding back {} until then", count_of(count, "task"));
    }
    std::set<std::string> cards;
    for (const ExcludeGpu& rule : decision.hold.excluded) cards.insert(to_string(rule.card));
    if (!cards.empty()) {
        text += fmt::format(". No task is started on {} meanwhile",
                            listed({cards.begin(), cards.end()}));
    }
    return text;
}

// A wait is news when its kind changes, not each time another task is the worst.
std::string kind_of_wait(const plan::Decision& decision) {
    if (decision.action != plan::Action::wait) return "";
    return fmt::format("{}{}{}", decision.at_stake > Seconds{}, decision.hold.suspended.empty(),
                       decision.hold.excluded.size());
}

std::string restart_text(const report::Report& report, const plan::Decision& decision) {
    std::string text = fmt::format(
        "{} {} to protect {}", report.dry_run ? "would change" : "restarted the client and changed",
        count_of(report.plan.changes.size(), "value"), count_of(report.plan.risks.size(), "task"));
    if (decision.at_stake > Seconds{}) {
        text += fmt::format(", discarding {} of work where aborts would have lost {}",
                            duration_text(decision.discarded), duration_text(decision.at_stake));
    }
    return text;
}

}  // namespace

std::vector<Event> News::of(const report::Report& report, const plan::Decision& decision) {
    std::vector<Event> events;
    const std::string failure = without_figures(report.error ? report.error->what() : "");
    if (std::exchange(failure_, failure) != failure && report.error) {
        events.push_back({EventKind::failure, report.error->what(), {}, report.error});
    }
    if (!report.error &&
        std::exchange(client_runs_, report.client_was_running) != report.client_was_running) {
        events.push_back({EventKind::status, report.client_was_running
                                                 ? "the client is running"
                                                 : "the client is not running"});
    }

    // A pass that failed may not have got far enough to see that a finding still stands.
    auto standing = report.error ? findings_ : decltype(findings_){};
    for (const Finding& finding : report.all_findings()) {
        if (finding.code == FindingCode::estimate_off) continue;  // never a reason for us to act
        if (report.error && finding.message == report.error->what()) continue;
        const std::pair key{finding.code, finding.subject.empty() ? without_figures(finding.message)
                                                                  : finding.subject};
        if (standing.insert(key).second && !findings_.contains(key)) {
            events.push_back({EventKind::finding, finding.message});
        }
    }
    findings_ = std::move(standing);
    if (report.error && !report.changed) return events;

    const std::string wait = kind_of_wait(decision);
    if (std::exchange(wait_, wait) != wait && !wait.empty()) {
        events.push_back({EventKind::waiting, wait_text(decision)});
    }
    const bool is_due = report.dry_run && report.plan.has_edits();
    const bool has_become_due = !std::exchange(would_change_, is_due) && is_due;
    if ((report.changed && report.plan.has_edits()) || report.restarted || has_become_due) {
        events.push_back({EventKind::restart, restart_text(report, decision)});
    }
    return events;
}

}  // namespace retime::watch
