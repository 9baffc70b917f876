#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "retime/model/text.hpp"
#include "retime/report/monitoring.hpp"
#include "totals.hpp"

namespace retime::report {
namespace {

// NRPE cuts a reply at 1,024 bytes, and the performance data comes last.
constexpr std::size_t longest_message = 600;

// With these, no fix can be made, or we may not see that one is needed.
constexpr FindingCode causes_for_doubt[] = {FindingCode::tasks_would_be_discarded,
                                            FindingCode::abort_on_exit,
                                            FindingCode::records_unreadable,
                                            FindingCode::records_damaged,
                                            FindingCode::client_not_handled,
                                            FindingCode::client_unreachable,
                                            FindingCode::cards_unknown,
                                            FindingCode::run_unfinished};

// Nothing looks after the client as its owner thinks, or work is being lost in some other way than
// to a time limit. Each is critical if it is an error.
constexpr FindingCode lapses[] = {
    FindingCode::card_failing,          FindingCode::no_kernel_image,
    FindingCode::restart_blocked,       FindingCode::watcher_blocked,
    FindingCode::watcher_stopped,       FindingCode::schedule_late,
    FindingCode::schedule_too_slow,     FindingCode::quick_failures,
    FindingCode::tasks_failed,          FindingCode::disk_limit_exceeded,
    FindingCode::memory_limit_exceeded, FindingCode::app_does_not_exit,
    FindingCode::task_stalled,          FindingCode::deadline_at_risk,
    FindingCode::check_failed,          FindingCode::second_watcher,
    FindingCode::notify_failed,         FindingCode::card_in_no_client,
    FindingCode::card_in_two_clients,   FindingCode::card_not_seen_by_client,
    FindingCode::split_unfinished,      FindingCode::app_has_no_card,
    FindingCode::needs_more_cards};

struct Verdict {
    NagiosState state;
    std::string message;
};

// A warning is an everyday state, and must not hide a client that cannot be read.
int urgency_of(NagiosState state) {
    return std::array{0, 1, 3, 2}.at(static_cast<std::size_t>(state));
}

const Finding* find(const Report& report, FindingCode code) {
    const auto found = std::ranges::find(report.findings, code, &Finding::code);
    return found == report.findings.end() ? nullptr : &*found;
}

std::string with_remedy(std::string_view message, std::string_view remedy) {
    return fmt::format("{}{}{}", message, remedy.empty() ? "" : "; ", remedy);
}

Verdict judge_risks(const std::vector<Risk>& risks) {
    const Risk& worst = *std::ranges::min_element(risks, {}, &Risk::headroom);
    return {worst.headroom() < 1 ? NagiosState::critical : NagiosState::warning,
            fmt::format("{} at risk; {} is allowed {} and may need {}{}",
                        count_of(risks.size(), "task"), worst.task.name, duration_text(worst.limit),
                        duration_text(worst.expected),
                        worst.card ? " on " + to_string(*worst.card) : "")};
}

// Real runs outrank a card's speed, so this is a card that has had none of some app's.
const Device* card_judged_by_guess(const Report& report) {
    const auto is_guess = [&](const Device& device) {
        const auto card = parse_card_id(device.id);
        if (!card || !device.speed || device.speed->source != Source::nominal) return false;
        return std::ranges::any_of(report.plan.apps, [&](const AppHeadroom& app) {
            return app.cards.contains(*card) && app.cards.at(*card).samples == 0;
        });
    };
    const auto found = std::ranges::find_if(report.devices, is_guess);
    return found == report.devices.end() ? nullptr : &*found;
}

std::optional<Finding> worst_lapse(const Report& report) {
    const Findings findings = report.all_findings();
    std::optional<Finding> worst;
    for (const FindingCode code : lapses) {
        for (const Finding& finding : findings) {
            const Severity to_beat = worst ? worst->severity : Severity::info;
            if (finding.code == code && finding.severity > to_beat) worst = finding;
        }
    }
    return worst;
}

Verdict judge_limits(const Report& report) {
    const bool is_in_hand = report.is_in_hand();
    if (const Finding* open = find(report, FindingCode::run_unfinished);
        open && !report.client_was_running && !is_in_hand) {
        return {NagiosState::critical,
                with_remedy("the client is stopped: " + open->message, open->remedy)};
    }
    const std::vector<Risk>& risks = report.plan.risks;
    if (!risks.empty() && !is_in_hand) return judge_risks(risks);
    for (const FindingCode code : causes_for_doubt) {
        const Finding* finding = find(report, code);
        if (finding && (!is_in_hand || finding->severity > Severity::info)) {
            return {NagiosState::warning, with_remedy(finding->message, finding->remedy)};
        }
    }
    // A watcher goes by the tasks' progress, whatever the speeds.
    if (const Device* card = card_judged_by_guess(report); card && !is_in_hand) {
        return {
            NagiosState::warning,
            fmt::format("{} has only its nominal speed, which may hide a risk; {}", card->id,
                        card->was_tried
                            ? "it cannot be measured, so use the watcher: run boinc-retime setup"
                            : "run boinc-retime probe")};
    }
    if (risks.empty()) return {NagiosState::ok, "no task is at risk"};
    return {NagiosState::ok, "the watcher has every task at risk in hand"};
}

Verdict judge_protection(const Report& report) {
    if (const auto lapse = worst_lapse(report)) {
        return {lapse->severity == Severity::error ? NagiosState::critical : NagiosState::warning,
                with_remedy(lapse->message, lapse->remedy)};
    }
    // A host that has never had a watcher or a schedule is judged by its limits alone.
    const auto& protection = report.protection;
    if (protection && protection->is_known && !protection->is_protected() &&
        (protection->watcher_running || protection->schedule)) {
        return {NagiosState::warning, with_remedy(protection->reason, protection->remedy)};
    }
    return {NagiosState::ok, ""};
}

Verdict judge(const Report& report) {
    if (report.error) {
        return {NagiosState::unknown, with_remedy(report.error->what(), report.error->remedy())};
    }
    Verdict limits = judge_limits(report);
    const Verdict protection = judge_protection(report);
    if (protection.state == NagiosState::ok) return limits;
    if (limits.state == NagiosState::ok) limits.message.clear();
    return {std::max(limits.state, protection.state),
            with_remedy(protection.message, limits.message)};
}

// What an all-clear leaves out. Each is past, or may be just what the administrator wants.
std::string reservations(std::span<const Report> reports) {
    std::set<std::string> messages;
    for (const Report& report : reports) {
        for (const Finding& finding : report.all_findings()) {
            using enum FindingCode;
            const FindingCode code = finding.code;
            const bool is_waste =
                code == time_limit_exceeded || code == card_idle || code == setting_ignored;
            if (code == project_ignored || code == setting_unmatched ||
                (is_waste && finding.severity > Severity::info)) {
                messages.insert("; " + finding.message);
            }
        }
    }
    return fmt::format("{}", fmt::join(messages, ""));
}

const Report& worst_of(std::span<const Report> reports) {
    return *std::ranges::max_element(
        reports, {}, [](const Report& report) { return urgency_of(judge(report).state); });
}

// A bar would start the performance data, and Nagios has no way to quote one.
std::string status_text(std::string_view message) {
    std::string text;
    for (const char c : printable(message)) {
        const bool starts_character = (static_cast<unsigned char>(c) & 0xc0) != 0x80;
        if (text.size() >= longest_message && starts_character) return text + "...";
        text += c == '|' ? "\\x7c" : std::string{c};
    }
    return text;
}

std::string performance_data(const Totals& totals, double min_headroom, WallTime now) {
    std::string data;
    if (totals.tasks_at_risk) data += fmt::format(" tasks_at_risk={};0;;0", *totals.tasks_at_risk);
    if (totals.least_headroom) {
        // Not every reader takes an exponent, and without one a figure can have 200 digits.
        data += fmt::format(" least_headroom={:.3f};{}:;1:;0",
                            std::min(*totals.least_headroom, 1e9), min_headroom);
    }
    if (totals.restarts) data += fmt::format(" restarts={}c", *totals.restarts);
    if (totals.last_success) {
        data += fmt::format(" since_success={:.0f}s", (now - *totals.last_success).count());
    }
    if (totals.tasks_saved.value_or(0) > 0) {
        data += fmt::format(" tasks_saved={}c", *totals.tasks_saved);
    }
    return data.empty() ? "" : " |" + data;
}

}  // namespace

NagiosState nagios_state(std::span<const Report> reports) {
    return judge(worst_of(reports)).state;
}

std::string to_nagios(std::span<const Report> reports, WallTime now) {
    constexpr std::array names{"OK", "WARNING", "CRITICAL", "UNKNOWN"};
    const Report& worst = worst_of(reports);
    auto [state, message] = judge(worst);
    if (reports.size() > 1) {
        message = state == NagiosState::ok
                      ? fmt::format("{} on {} clients", message, reports.size())
                      : fmt::format("{}, the worst of {} clients: {}", worst.data_dir,
                                    reports.size(), message);
    }
    if (state == NagiosState::ok) message += reservations(reports);
    return fmt::format("BOINC-RETIME {} - {}{}\n", names.at(static_cast<std::size_t>(state)),
                       status_text(message),
                       performance_data(totals_of(reports), worst.min_headroom, now));
}

}  // namespace retime::report
