#include <algorithm>

#include "retime/model/url.hpp"
#include "retime/plan/planner.hpp"

namespace retime::plan {

const Policy& Policy::for_project(std::string_view url) const {
    const auto own = std::ranges::find(projects, project_key(url),
                                       [](const Policy& one) { return project_key(one.project); });
    return own == projects.end() ? *this : *own;
}

}  // namespace retime::plan
