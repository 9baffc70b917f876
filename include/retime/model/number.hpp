// Reads a whole string as one number, whatever the locale.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace retime {

template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
    Number value{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base...);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return value;
}

}  // namespace retime
