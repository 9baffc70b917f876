// The command line in; the report and the exit code out.
#pragma once

#include <string>
#include <vector>

namespace retime::cli {

// `arguments` does not include the program's name.
int run(const std::vector<std::string>& arguments);

}  // namespace retime::cli
