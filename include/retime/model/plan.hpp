// What would be changed and why. A plan is data: printing it and applying it are separate jobs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "retime/model/finding.hpp"
#include "retime/model/host.hpp"

namespace retime {

enum class Field { bound, flops, dcf };

// The element's name in the client's files.
std::string_view to_string(Field field);

struct ValueId {
    Field field = Field::bound;
    std::string project;
    std::string target;  // a workunit's name, a version's key, or the project's URL
    auto operator<=>(const ValueId&) const = default;
};

// Every value that we might edit.
std::map<ValueId, double> values_of(const std::vector<Project>& projects);

struct Change {
    ValueId id;
    double old_value = 0;
    double new_value = 0;
    std::string reason;
    Span span;
    bool in_app_info = false;
};

struct Risk {
    TaskId task;
    Seconds limit{};
    Seconds expected{};
    std::optional<CardId> card;
    bool from_progress = false;
};

struct AppOutlook {
    std::string project;
    std::string project_name;
    std::string version;
    std::size_t tasks = 0;
    std::size_t tasks_at_risk = 0;
    std::map<CardId, double> headroom;  // the least among its tasks, on each card they can be given
};

struct Plan {
    std::vector<Change> changes;
    std::vector<Risk> risks;
    std::vector<AppOutlook> apps;
    bool estimates_off = false;
    Findings findings;
};

}  // namespace retime
