// Fits text to a screen.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "retime/model/finding.hpp"

namespace retime::report {

inline constexpr std::size_t page_columns = 100;
inline constexpr std::size_t page_lines = 40;

inline constexpr std::size_t all_rows = SIZE_MAX;

// How much there is room for.
struct Room {
    std::size_t rows = all_rows;  // of each table or list, and of the findings with one code
    std::size_t findings = all_rows;
};

// Puts the worst first and takes out those that there is no room for. Gives a line about these.
std::string cut_to_fit(Findings& findings, Room room);

std::size_t characters_in(std::string_view utf8);

// Breaks long lines between words. A table's row stays whole, and a command can still be pasted.
std::string wrapped(std::string_view text);

}  // namespace retime::report
