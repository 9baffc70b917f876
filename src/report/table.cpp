#include "table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"

namespace retime::report {
namespace {

std::size_t characters_in(const std::string& utf8) {
    return static_cast<std::size_t>(
        std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

}  // namespace

std::string and_more(std::size_t total) {
    if (total <= most_rows) return "";
    return "  and " + std::to_string(total - most_rows) + " more; --json lists all\n";
}

Table::Table(std::vector<std::string> headings) {
    for (std::string& heading : headings) {
        right_aligned_.push_back(heading.starts_with('>'));
        if (right_aligned_.back()) heading.erase(0, 1);
    }
    add(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
    cells.resize(right_aligned_.size());
    for (std::string& cell : cells) cell = printable(cell);
    rows_.push_back(std::move(cells));
}

std::string Table::text() const {
    std::vector<std::size_t> widths(right_aligned_.size());
    for (const auto& row : rows_) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::max(widths[i], characters_in(row[i]));
        }
    }
    std::string text;
    for (const auto& row : rows_) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::string padding(widths[i] - characters_in(row[i]), ' ');
            line += right_aligned_[i] ? fmt::format("  {}{}", padding, row[i])
                                      : fmt::format("  {}{}", row[i], padding);
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

}  // namespace retime::report
