#include "well_formed.hpp"

#include <fmt/core.h>
#include <tinyxml2.h>

#include <algorithm>

#include "retime/model/text.hpp"

namespace retime::boinc {

bool enter_root(Scanner& scanner, std::string_view text, std::string_view root) {
    if (scanner.next() && text.substr(scanner.token_start()).starts_with("<?xml")) scanner.next();
    if (scanner.at(root)) return true;
    const auto fault = text.starts_with("\xef\xbb\xbf")
                           ? "starts with a byte-order mark"
                           : fmt::format("does not start with <{}>", root);
    scanner.fail(scanner.token_start(),
                 fmt::format("the file {}, so the client ignores all of it", fault));
    return false;
}

void fail_at_second_root(Scanner& scanner, std::string_view root) {
    if (!scanner.at(root)) return;
    scanner.fail(scanner.token_start(),
                 fmt::format("<{0}> stands where </{0}> must be; it lacks the slash", root));
}

std::optional<ParseError> first_problem(const Scanner& scanner, std::string_view text) {
    if (trimmed(text).empty()) return std::nullopt;
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        return ParseError{1, "the file is saved as UTF-16, so the client ignores all of it"};
    }
    if (scanner.problem()) return scanner.problem();
    tinyxml2::XMLDocument document;
    if (document.Parse(text.data(), text.size()) == tinyxml2::XML_SUCCESS) return std::nullopt;
    return ParseError{static_cast<std::size_t>(std::max(1, document.ErrorLineNum())),
                      "the XML is not well formed, so the client may skip part of it"};
}

}  // namespace retime::boinc
