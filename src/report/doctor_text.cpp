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

// A rule is one word, and longer than a line. BOINC reads it with spaces between its tags too.
std::string with_room_to_break(std::string_view line) {
    constexpr std::size_t longest_word = page_columns - 12;
    std::string text;
    while (!line.empty()) {
        const std::string_view word = take_until(line, ' ');
        const bool is_long = word.size() > longest_word && word.starts_with('<');
        for (const char letter : word) {
            if (is_long && letter == '<' && text.ends_with('>')) text += ' ';
            text += letter;
        }
        if (!line.empty()) text += ' ';
    }
    return text;
}

std::string rules_outcome(const Report& report) {
    const bool adds = report.rules.front().action == RuleAction::add;
    const auto rules = count_of(report.rules.size(), "rule");
    if (report.dry_run) {
        return fmt::format("Would {} cc_config.xml. Nothing was written.\n",
                           adds ? "add " + rules + " to" : "take " + rules + " out of");
    }
    return fmt::format(
        "{} cc_config.xml. {}\n", adds ? "Added " + rules + " to" : "Took " + rules + " out of",
        report.client_was_running ? "BOINC has read the file again, and was not restarted."
                                  : "BOINC will read the file when it starts.");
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
        std::vector<std::string>& remedies = finding.more_remedies;
        remedies.insert(remedies.begin(), finding.remedy);
        if (room.rows != all_rows) {
            // Another finding matters more than another way to mend this one.
            if (room.rows == 1) remedies = first_of(std::move(remedies), 1);
            for (std::string& remedy : remedies) remedy = with_room_to_break(remedy);
        }
        text += fmt::format("{}{} [{}]: {}\n{}{}", text.empty() ? "" : "\n",
                            to_string(finding.severity), to_string(finding.code),
                            printable(finding.message),
                            labelled("evidence:", first_of(finding.evidence, room.rows)),
                            labelled("remedy:", remedies));
    }
    return left_out.empty() ? text : text + '\n' + left_out;
}

std::string rules_in_force_section(std::vector<RuleInForce> rules, std::size_t rows) {
    std::ranges::stable_sort(rules, std::greater{}, &RuleInForce::is_ours);
    const std::size_t left_out = rules.size() - std::min(rules.size(), rows);
    rules.resize(rules.size() - left_out);
    std::string text;
    for (const RuleInForce& line : rules) {
        const auto& [vendor, card, app] = line.rule;
        const std::string cards = vendor && card ? to_string(CardId{*vendor, *card})
                                  : vendor       ? fmt::format("every {} card", to_string(*vendor))
                                  : card         ? fmt::format("each vendor's card {}", *card)
                                                 : "every card";
        text += fmt::format("  {}: {} is kept off {}, by {}\n", printable(line.project_name),
                            app.empty() ? "every app" : printable(app), cards,
                            line.is_ours ? "a rule that `sudo boinc-retime undo --rules` takes out"
                                         : "a rule of yours in cc_config.xml");
        if (!line.reason.empty()) text += labelled("  why:", {line.reason});
    }
    if (left_out > 0) {
        text += fmt::format("  and {}; --verbose shows all\n", count_of(left_out, "more rule"));
    }
    return text.empty() ? "" : "Rules in force\n" + text;
}

std::string rules_section(const Report& report) {
    if (report.rules.empty()) return "";
    if (report.rules.front().action == RuleAction::propose) {
        return fmt::format(
            "Nothing was changed. To add the {} proposed, run: sudo boinc-retime doctor --apply\n",
            count_of(report.rules.size(), "rule"));
    }
    std::string text;
    for (const RuleLine& line : report.rules) {
        text += fmt::format("  {}\n",
                            printable(report.verbose ? line.text : with_room_to_break(line.text)));
    }
    return "Rules\n" + text + rules_outcome(report);
}

}  // namespace retime::report
