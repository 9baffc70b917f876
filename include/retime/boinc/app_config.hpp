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

// An element of this file or of cc_config.xml, as the user meant it.
struct Element {
    std::string name;
    std::size_t line = 0;
    std::string text;  // trimmed; it could be a password
    bool closes_itself = false;
    std::vector<Element> children;
};

// The root, if the text is well formed.
std::optional<Element> parse_elements(std::string_view text);

}  // namespace retime::boinc
