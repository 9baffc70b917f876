// Which URLs name one project.
#pragma once

#include <string>
#include <string_view>

namespace retime {

// Equal for the URLs by which the client would look up one project: the scheme, case, "www." and
// doubled or final slashes make no difference.
std::string project_key(std::string_view url);

}  // namespace retime
