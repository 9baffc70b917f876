#include "retime/model/card.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"

namespace retime {
namespace {

// Without what drivers add: anything in brackets, and their makers' names.
std::vector<std::string> words_of_model(std::string_view name) {
    std::string plain;
    int depth = 0;
    for (const char letter : lower_case(name)) {
        if (letter == '(' || letter == '[') ++depth;
        plain += depth > 0 ? ' ' : letter;
        if (letter == ')' || letter == ']') --depth;
    }
    constexpr std::array<std::string_view, 6> added{"", "amd", "ati", "intel", "mesa", "series"};
    std::vector<std::string> words;
    for (std::string_view rest = plain; !rest.empty();) {
        const std::string_view word = take_until(rest, ' ');
        if (std::ranges::count(added, word) == 0) words.emplace_back(word);
    }
    return words;
}

}  // namespace

Speed nominal_speed(const Card& card, std::string why) {
    return {.source = Source::nominal, .fp32 = nominal_peak(card), .note = std::move(why)};
}

std::string_view to_string(Vendor vendor) {
    constexpr std::array names{"nvidia", "amd", "intel"};
    return names.at(static_cast<std::size_t>(vendor));
}

std::string_view to_string(Source source) {
    constexpr std::array names{"measured", "given", "nominal"};
    return names.at(static_cast<std::size_t>(source));
}

std::string_view to_string(CardUse use) {
    constexpr std::array names{"used", "lesser", "ignored"};
    return names.at(static_cast<std::size_t>(use));
}

std::string to_string(CardId id) {
    return fmt::format("{}:{}", to_string(id.vendor), id.device_num);
}

std::string label_of(const Card& card) {
    return fmt::format("{} ({})", to_string(card.id), card.name);
}

bool is_same_model(std::string_view a, std::string_view b) {
    return words_of_model(a) == words_of_model(b);
}

bool repeats_a_used_card(const Card& card, const std::vector<Card>& cards) {
    return std::ranges::any_of(cards, [&](const Card& other) {
        return other.id != card.id && other.use == CardUse::used &&
               other.same_as.value_or(other.id) == card.same_as.value_or(card.id);
    });
}

std::optional<Vendor> parse_vendor(std::string_view name) {
    for (const Vendor vendor : all_vendors) {
        if (to_string(vendor) == name) return vendor;
    }
    return std::nullopt;
}

std::optional<CardId> parse_card_id(std::string_view text) {
    const auto vendor = parse_vendor(take_until(text, ':'));
    const auto number = parse_number<int>(text);
    if (!vendor || !number || *number < 0) return std::nullopt;
    return CardId{*vendor, *number};
}

}  // namespace retime
