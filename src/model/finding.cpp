#include "retime/model/finding.hpp"

#include <fmt/core.h>

namespace retime {

std::vector<std::string> first_few(std::vector<std::string> lines) {
    constexpr std::size_t most_lines = 5;
    if (lines.size() <= most_lines + 1) return lines;
    const std::size_t rest = lines.size() - most_lines;
    lines.resize(most_lines);
    lines.push_back(fmt::format("and {} more", rest));
    return lines;
}

}  // namespace retime
