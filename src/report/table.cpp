#include "table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "retime/model/text.hpp"

namespace retime::report {
namespace {

// Tasks' names differ at their ends, so the middle goes.
std::string shortened(const std::string& cell, std::size_t width) {
    const std::size_t length = characters_in(cell);
    if (length <= width) return cell;
    constexpr std::string_view dots = "...";
    const std::size_t head = (width - dots.size()) / 2;
    std::string text;
    std::size_t characters = 0;
    for (const char byte : cell) {
        if ((byte & 0xc0) != 0x80 && characters++ == head) text += dots;
        if (characters <= head || characters > length - (width - dots.size() - head)) text += byte;
    }
    return text;
}

}  // namespace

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

std::vector<std::size_t> Table::widths_of(std::size_t rows, bool fits_the_page) const {
    constexpr std::size_t narrowest = 12;
    std::vector<std::size_t> widths(right_aligned_.size());
    for (std::size_t row = 0; row < rows; ++row) {
        for (std::size_t i = 0; i < widths.size(); ++i) {
            widths[i] = std::max(widths[i], characters_in(rows_[row][i]));
        }
    }
    for (std::size_t total = std::accumulate(widths.begin(), widths.end(), 2 * widths.size());
         fits_the_page && total > page_columns; --total) {
        std::size_t& widest = *std::ranges::max_element(widths);
        if (widest <= narrowest) break;
        --widest;
    }
    return widths;
}

std::string Table::text(std::size_t most_rows) const {
    // A count of one row would take as much room as the row.
    const std::size_t count = rows_.size() - 1;
    const std::size_t shown = count > 0 && count - 1 > most_rows ? most_rows : count;
    const std::vector<std::size_t> widths = widths_of(shown + 1, most_rows != all_rows);
    std::string text;
    for (std::size_t row = 0; row <= shown; ++row) {
        std::string line;
        for (std::size_t i = 0; i < widths.size(); ++i) {
            const std::string cell = shortened(rows_[row][i], widths[i]);
            const std::string padding(widths[i] - characters_in(cell), ' ');
            line += right_aligned_[i] ? fmt::format("  {}{}", padding, cell)
                                      : fmt::format("  {}{}", cell, padding);
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    if (shown < count)
        text += fmt::format("  and {} more rows; --verbose shows all\n", count - shown);
    return text;
}

}  // namespace retime::report
