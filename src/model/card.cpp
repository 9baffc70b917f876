#include "retime/model/card.hpp"

#include <fmt/core.h>

#include "retime/model/text.hpp"

namespace retime {

Speed nominal_speed(const Card& card, std::string why) {
    return {.source = Source::nominal, .fp32 = card.peak, .note = std::move(why)};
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
