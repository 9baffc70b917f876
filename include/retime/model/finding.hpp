// Something that the user should know about the host, under a code that scripts can rely on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace retime {

enum class Severity { info, warning, error };

constexpr std::string_view to_string(Severity severity) {
    return severity == Severity::info      ? "info"
           : severity == Severity::warning ? "warning"
                                           : "error";
}

struct Finding {
    std::string code;
    Severity severity = Severity::warning;
    std::string message;
    std::string remedy;
    std::vector<std::string> evidence;  // empty where the message is all that there is to show
    std::vector<std::string> more_remedies;
};

using Findings = std::vector<Finding>;

// Cuts a long list of evidence down to its head, and a count of the rest.
std::vector<std::string> first_few(std::vector<std::string> lines);

}  // namespace retime
