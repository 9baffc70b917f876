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
};

using Findings = std::vector<Finding>;

}  // namespace retime
