// The tags that the client reads in cc_config.xml and app_config.xml, and where it reads each.
#pragma once

#include <string_view>
#include <vector>

#include "retime/model/host.hpp"

namespace retime::doctor {

enum class TagKind {
    flag,
    integer,
    real,
    text,
    parent,     // holds other tags
    unchecked,  // the client reads it or skips it in silence, whatever it holds
};

struct KnownTag {
    std::string_view parent;
    std::string_view name;
    TagKind kind = TagKind::flag;
    bool repeats = false;  // each one adds to the last, and does not replace it
    ClientVersion since{};
};

const std::vector<KnownTag>& known_tags();

// A server's plan classes have these, and people copy them into app_config.xml.
bool is_server_option(std::string_view tag);

// A later client may read tags that are not listed.
inline constexpr ClientVersion newest_known_client{8, 3, 0};

}  // namespace retime::doctor
