// Aligned columns. Every cell is made printable.
#pragma once

#include <string>
#include <vector>

#include "page.hpp"

namespace retime::report {

class Table {
public:
    // A heading that starts with '>' makes its column right-aligned.
    explicit Table(std::vector<std::string> headings);

    void add(std::vector<std::string> cells);

    // With fewer than all_rows it is a summary: it counts the rows that it leaves out, and shortens
    // long names to fit the page.
    std::string text(std::size_t most_rows = all_rows) const;

private:
    std::vector<std::size_t> widths_of(std::size_t rows, bool fits_the_page) const;

    std::vector<std::vector<std::string>> rows_;
    std::vector<bool> right_aligned_;
};

}  // namespace retime::report
