// app_config.xml, as far as it sets the share of a card that a task takes, and how many run.
#pragma once

#include "retime/boinc/scanner.hpp"

namespace retime::boinc {

// Gives the project the shares and the limits on running tasks that the client would at its next
// start.
std::optional<ParseError> apply_app_config(std::string_view text, Project& project);

struct TagLine {
    std::string name;
    std::size_t line = 0;
};

// Each opening tag, where it first stands.
std::vector<TagLine> tags_in(std::string_view text);

}  // namespace retime::boinc
