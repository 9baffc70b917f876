// A second opinion on files that people write.
#pragma once

#include "retime/boinc/scanner.hpp"

namespace retime::boinc {

// The scanner's problem, else whatever keeps the text from being XML. The client forgives some of
// those, but a file with one seldom says what its author meant.
std::optional<Problem> first_problem(const Scanner& scanner, std::string_view text);

}  // namespace retime::boinc
