// What the readers of hand-written files share.
#pragma once

#include "retime/boinc/scanner.hpp"

namespace retime::boinc {

// Moves past any declaration to the root element, or else complains.
bool enter_root(Scanner& scanner, std::string_view text, std::string_view root);

// The scanner's problem, else whatever keeps the text from being XML. The client forgives some of
// those, but a file with one seldom says what its author meant.
std::optional<ParseError> first_problem(const Scanner& scanner, std::string_view text);

// At a child of the root.
void fail_at_second_root(Scanner& scanner, std::string_view root);

}  // namespace retime::boinc
