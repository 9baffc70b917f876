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

}  // namespace retime
