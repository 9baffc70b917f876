#include "retime/model/url.hpp"

#include "retime/model/text.hpp"

namespace retime {

std::string project_key(std::string_view url) {
    if (const auto mark = url.find("://"); mark != std::string_view::npos) {
        url.remove_prefix(mark + 3);
    }
    std::string key;
    while (!url.empty()) {
        if (const auto part = take_until(url, '/'); !part.empty()) key += lower_case(part) + '/';
    }
    return key.starts_with("www.") ? key.substr(4) : key;
}

bool is_project_name(std::string_view typed, std::string_view name) {
    return !trimmed(name).empty() && lower_case(trimmed(typed)) == lower_case(trimmed(name));
}

bool has_moved_to_https(std::string_view before, std::string_view now) {
    constexpr std::string_view plain = "http://";
    constexpr std::string_view secure = "https://";
    return before.starts_with(plain) && now.starts_with(secure) &&
           now.size() - secure.size() == before.size() - plain.size() &&
           lower_case(before.substr(plain.size())) == lower_case(now.substr(secure.size()));
}

}  // namespace retime
