#include "page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "retime/model/text.hpp"
#include "retime/report/report.hpp"

namespace retime::report {
namespace {

constexpr auto nowhere = std::string_view::npos;

// The length of the command that `text` starts with; 0 if it starts with none.
std::size_t command_length(std::string_view text) {
    if (text.starts_with('`') && text.find('`', 1) != nowhere) return text.find('`', 1);
    if (!text.starts_with("sudo ") && !text.starts_with("boinc-retime ")) return 0;
    return std::min({text.find(", "), text.find("; "), text.find(". "), text.size()});
}

struct Piece {
    std::string_view text;
    bool is_continued = false;  // it is part of a command, and the next piece is too
};

// A command is one piece. If it is too long for a line, each of its options is.
std::vector<Piece> pieces_of(std::string_view text, std::size_t room) {
    std::vector<Piece> pieces;
    const auto take = [&](std::size_t length, bool is_continued) {
        pieces.push_back({text.substr(0, length), is_continued});
        text.remove_prefix(std::min(pieces.back().text.size() + 1, text.size()));
    };
    while (!text.empty()) {
        std::size_t command = command_length(text);
        const bool is_too_long = command >= room;
        while (is_too_long && text.find(" --") < command) {
            const std::size_t option = text.find(" --");
            take(option, true);
            command -= option + 1;
        }
        take(text.find(' ', command < room ? command : 0), false);
    }
    return pieces;
}

std::string wrapped_line(std::string_view line) {
    const std::size_t blanks = line.find_first_not_of(' ');
    if (characters_in(line) <= page_columns || blanks == nowhere) return std::string{line};
    // One gap follows a label, under whose text the rest hangs. Several are a table's.
    const std::size_t gap = line.find("  ", blanks);
    const std::size_t start = gap == nowhere ? blanks : line.find_first_not_of(' ', gap);
    if (start > page_columns / 2 || line.find("  ", start) != nowhere) return std::string{line};
    const std::size_t indent = start == 0 ? 2 : start;

    std::string text{line.substr(0, start)};
    std::size_t column = start;
    constexpr std::string_view continuation = " \\";  // as a shell wants it
    bool is_in_a_command = false;
    for (const Piece& piece : pieces_of(line.substr(start), page_columns - indent)) {
        const std::size_t width = characters_in(piece.text);
        const std::size_t needed = 1 + width + (piece.is_continued ? continuation.size() : 0);
        if (column > start && column + needed > page_columns) {
            text += fmt::format("{}\n{:{}}", is_in_a_command ? continuation : "", "", indent);
            column = indent;
        } else if (column > start) {
            text += ' ';
            ++column;
        }
        text += piece.text;
        column += width;
        is_in_a_command = piece.is_continued;
    }
    return text;
}

std::string coloured_line(std::string_view line) {
    constexpr int red = 31;
    constexpr int green = 32;
    constexpr int yellow = 33;
    constexpr std::pair<std::string_view, int> openings[] = {{"Protected", green},
                                                             {"This host is protected", green},
                                                             {"Not protected", red},
                                                             {"Cannot tell", yellow},
                                                             {"error", red},
                                                             {"warning", yellow},
                                                             {"boinc-retime: deferred", yellow},
                                                             {"boinc-retime:", red}};
    for (const auto& [words, colour] : openings) {
        if (!line.starts_with(words)) continue;
        return fmt::format("\033[1;{}m{}\033[0m{}", colour, words, line.substr(words.size()));
    }
    return std::string{line};
}

std::string line_by_line(std::string_view text, std::string (*change)(std::string_view)) {
    std::string changed;
    while (!text.empty()) changed += change(take_until(text, '\n')) + '\n';
    return changed;
}

}  // namespace

std::string cut_to_fit(Findings& findings, Room room) {
    std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
    std::map<FindingCode, std::size_t> counts;
    Findings left_out;
    std::vector<std::string> codes;
    for (Finding& finding : std::exchange(findings, {})) {
        const bool fits = ++counts[finding.code] <= room.rows && findings.size() < room.findings;
        const std::string code{to_string(finding.code)};
        if (!fits && std::ranges::count(codes, code) == 0) codes.push_back(code);
        (fits ? findings : left_out).push_back(std::move(finding));
    }
    if (left_out.empty()) return "";
    return fmt::format("{}: {} not shown ({}); --verbose shows all\n",
                       to_string(left_out.front().severity),
                       count_of(left_out.size(), "more finding"), listed(codes));
}

std::size_t characters_in(std::string_view utf8) {
    return static_cast<std::size_t>(
        std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

std::string wrapped(std::string_view text) {
    return line_by_line(text, wrapped_line);
}

std::string coloured(std::string_view text) {
    return line_by_line(text, coloured_line);
}

}  // namespace retime::report
