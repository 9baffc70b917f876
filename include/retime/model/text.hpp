// Figures and names as people read and write them.
#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retime/model/units.hpp"

namespace retime {

// "45 s", "20 min", "2.3 h", "4.0 days".
std::string duration_text(Seconds time);

// "2026-03-14 09:26:53", and "2026-03-14 to 2026-03-20" or just one date; in local time.
std::string time_text(WallTime time);
std::string dates_text(WallTime from, WallTime to);

// "1 task", "3 tasks".
std::string count_of(std::size_t count, std::string_view noun);

// "6.1" for 61.
std::string capability_text(int capability);

// "a", "a and b", "a, b and c".
std::string listed(const std::vector<std::string>& items);

// Shows control characters and bytes that are not UTF-8 as \xNN, so that a name from a project
// cannot steer a terminal or forge a line.
std::string printable(std::string_view text);

// Quoted if need be, so that a command that we suggest stays that command.
std::string shell_word(std::string_view text);

std::string_view trimmed(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::string lower_case(std::string_view text);

// How many letters must be added, dropped or changed to make one text the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

// Takes the text before the next `separator` off the front of `rest`.
std::string_view take_until(std::string_view& rest, char separator);

// Reads a whole string as one number, whatever the locale.
template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
    Number value{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base...);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return value;
}

}  // namespace retime
