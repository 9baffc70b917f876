#include "well_formed.hpp"

#include <tinyxml2.h>

#include <algorithm>

namespace retime::boinc {

std::optional<Problem> first_problem(const Scanner& scanner, std::string_view text) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        return Problem{1, "the file is saved as UTF-16, so the client ignores all of it"};
    }
    if (scanner.problem()) return scanner.problem();
    tinyxml2::XMLDocument document;
    if (document.Parse(text.data(), text.size()) == tinyxml2::XML_SUCCESS) return std::nullopt;
    return Problem{static_cast<std::size_t>(std::max(1, document.ErrorLineNum())),
                   "the XML is not well formed, so the client may skip part of it"};
}

}  // namespace retime::boinc
