#include "doctor_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "retime/model/text.hpp"
#include "table.hpp"

namespace retime::report {
namespace {

constexpr const char* cannot_run = "CANNOT RUN";

std::string labelled(std::string_view label, const std::vector<std::string>& lines) {
    std::string text;
    for (const std::string& line : lines) {
        text += fmt::format("  {:<10}{}\n", text.empty() ? label : "", printable(line));
    }
    return text;
}

std::vector<std::string> first_of(std::vector<std::string> lines, std::size_t most) {
    if (lines.empty() || lines.size() - 1 <= most) return lines;
    const std::size_t left_out = lines.size() - most;
    lines.resize(most);
    lines.push_back(fmt::format("and {} more lines; --verbose shows all", left_out));
    return lines;
}

std::string rules_outcome(const Report& report) {
    const bool adds = report.rules.front().action == RuleAction::add;
    const auto rules = count_of(report.rules.size(), "rule");
    if (report.dry_run) {
        return fmt::format("Would {} cc_config.xml. Nothing was written.\n",
                           adds ? "add " + rules + " to" : "take " + rules + " out of");
    }
    return fmt::format("{} cc_config.xml. {}\n",
                       adds ? "Added " + rules + " to" : "Took " + rules + " out of",
                       report.client_was_running ? "The client has read it again."
                                                 : "The client will read it when it starts.");
}

}  // namespace

std::string compat_section(const CompatTable& versions, std::size_t rows) {
    std::set<CardId> cards;
    for (const VersionCompat& version : versions) {
        for (const auto& entry : version.cards) cards.insert(entry.first);
    }
    if (cards.empty()) return "";
    std::vector<std::string> headings{"project", "app"};
    for (const CardId card : cards) headings.push_back(to_string(card));
    Table table{headings};
    std::vector<std::vector<std::string>> lines;
    std::set<std::string> why_unknown;
    for (const VersionCompat& version : versions) {
        if (version.cards.empty()) continue;
        std::vector row{version.project_name, version.label};
        for (const CardId card : cards) {
            const auto found = version.cards.find(card);
            if (found == version.cards.end()) {
                row.emplace_back("-");
                continue;
            }
            const auto& [answer, evidence] = found->second;
            row.emplace_back(
                std::array{"runs", cannot_run, "unknown"}.at(static_cast<std::size_t>(answer)));
            if (answer == Compatibility::unknown)
                why_unknown.insert(version.label + ": " + evidence);
        }
        lines.push_back(std::move(row));
    }
    std::ranges::stable_sort(lines, std::greater{}, [](const std::vector<std::string>& line) {
        return std::ranges::count(line, cannot_run) > 0;
    });
    for (std::vector<std::string>& line : lines) table.add(std::move(line));
    return "Which version runs on which card\n" + table.text(rows) +
           labelled("unknown:", first_of({why_unknown.begin(), why_unknown.end()}, rows));
}

std::string diagnosis_section(Findings findings, Room room) {
    if (findings.empty()) return "Nothing was found wrong.\n";
    const std::string left_out = cut_to_fit(findings, room);
    std::string text;
    for (Finding& finding : findings) {
        finding.more_remedies.insert(finding.more_remedies.begin(), finding.remedy);
        text += fmt::format("{}{} [{}]: {}\n{}{}", text.empty() ? "" : "\n",
                            to_string(finding.severity), to_string(finding.code),
                            printable(finding.message),
                            labelled("evidence:", first_of(finding.evidence, room.rows)),
                            labelled("remedy:", finding.more_remedies));
    }
    return left_out.empty() ? text : text + '\n' + left_out;
}

std::string rules_in_force_section(const std::vector<RuleInForce>& rules) {
    std::string text;
    for (const RuleInForce& line : rules) {
        const auto& [vendor, card, app] = line.rule;
        const std::string cards = vendor && card ? to_string(CardId{*vendor, *card})
                                  : vendor       ? fmt::format("every {} card", to_string(*vendor))
                                  : card         ? fmt::format("each vendor's card {}", *card)
                                                 : "every card";
        text += fmt::format("  {}: {} is kept off {}, by {}\n", printable(line.project_name),
                            app.empty() ? "every app" : printable(app), cards,
                            line.is_ours ? "a rule that boinc-retime undo takes out"
                                         : "a rule of yours in cc_config.xml");
        if (!line.reason.empty()) text += labelled("  why:", {line.reason});
    }
    return text.empty() ? "" : "Rules in force\n" + text;
}

std::string rules_section(const Report& report) {
    if (report.rules.empty()) return "";
    if (report.rules.front().action == RuleAction::propose) {
        return fmt::format("boinc-retime doctor --apply writes the {} proposed above.\n",
                           count_of(report.rules.size(), "rule"));
    }
    std::string text;
    for (const RuleLine& line : report.rules) text += fmt::format("  {}\n", printable(line.text));
    return "Rules\n" + text + rules_outcome(report);
}

}  // namespace retime::report
