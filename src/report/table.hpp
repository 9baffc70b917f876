// Aligned columns. Every cell is made printable.
#pragma once

#include <string>
#include <vector>

namespace retime::report {

// A list of tasks is cut short at this, and ends with and_more.
inline constexpr std::size_t most_rows = 12;

std::string and_more(std::size_t total);

class Table {
public:
    // A heading that starts with '>' makes its column right-aligned.
    explicit Table(std::vector<std::string> headings);

    void add(std::vector<std::string> cells);
    std::string text() const;

private:
    std::vector<std::vector<std::string>> rows_;
    std::vector<bool> right_aligned_;
};

}  // namespace retime::report
