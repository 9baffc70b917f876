// Which URLs and names mean one project.
#pragma once

#include <string>
#include <string_view>

namespace retime {

// Equal for the URLs by which the client would look up one project: the scheme, case, "www." and
// doubled or final slashes make no difference.
std::string project_key(std::string_view url);

// Whether someone who typed this means the project of that name. Case makes no difference.
bool is_project_name(std::string_view typed, std::string_view name);

// Whether `now` is what the client makes of `before` when a project moves to https. It changes the
// URL in place, in lower case, and keeps the tasks.
bool has_moved_to_https(std::string_view before, std::string_view now);

}  // namespace retime
