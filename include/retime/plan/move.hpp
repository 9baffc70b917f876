// Which tasks to give to another version of their app, and their limits there.
#pragma once

#include <optional>
#include <string>

namespace retime::plan {

struct MoveRequest {
    std::string project;
    std::string app;
    std::string from;  // plan classes; "cpu" stands for none
    std::string to;
    std::optional<std::size_t> count;
    std::string pattern = "*";
};

}  // namespace retime::plan
