#include "retime/boinc/rewrite.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "retime/boinc/state_file.hpp"
#include "retime/model/error.hpp"
#include "retime/model/number.hpp"

namespace retime::boinc {
namespace {

struct Splice {
    Span span;
    std::string text;
};

// In the client's own style, wherever that is exact.
std::string number_text(double value) {
    const std::string fixed = fmt::format("{:f}", value);
    return parse_number<double>(fixed) == value ? fixed : fmt::format("{}", value);
}

Splice splice_for(const Change& change) {
    const std::string number = number_text(change.new_value);
    if (change.span.length > 0) return {change.span, number};
    return {change.span, fmt::format("<{0}>{1}</{0}>", to_string(change.id.field), number)};
}

os::File spliced(const os::File& file, std::vector<Splice> splices) {
    std::ranges::stable_sort(splices, {}, [](const Splice& splice) { return splice.span.offset; });
    os::File result{file.path, {}, file.status};
    constexpr std::size_t typical_growth = 24;
    result.text.reserve(file.text.size() + typical_growth * splices.size());
    std::size_t copied = 0;
    for (const Splice& splice : splices) {
        if (splice.span.offset < copied) {
            throw Error(Failure::bug, "two edits overlap in " + file.path.native());
        }
        result.text.append(file.text, copied, splice.span.offset - copied) += splice.text;
        copied = splice.span.offset + splice.span.length;
    }
    result.text.append(file.text, copied);
    return result;
}

void add_suspensions(const Project& project, const Edits& edits, std::vector<Splice>& splices) {
    if (edits.suspend.empty() && edits.resume.empty()) return;
    for (const Task& task : project.tasks) {
        const auto& wanted = task.suspended ? edits.resume : edits.suspend;
        if (wanted.contains({project.url, task.name})) {
            splices.push_back({task.suspension, task.suspended ? "" : "<suspended_via_gui/>"});
        }
    }
}

}  // namespace

Sources rewrite(const Snapshot& snapshot, const Edits& edits) {
    std::vector<Splice> in_state;
    std::map<std::string, std::vector<Splice>> in_app_info;
    for (const Change& change : edits.changes) {
        (change.in_app_info ? in_app_info[change.id.project] : in_state)
            .push_back(splice_for(change));
    }
    for (const Project& project : snapshot.host.projects) add_suspensions(project, edits, in_state);

    Sources result{spliced(snapshot.sources.state, std::move(in_state)), {}};
    for (const auto& [url, file] : snapshot.sources.app_infos) {
        result.app_infos.emplace(url, spliced(file, std::move(in_app_info[url])));
    }

    if (const auto problem = reason_to_ignore(result.state.text)) {
        reject_state(result.state.path.native(), *problem);
    }
    const auto projects = load_projects(snapshot.folder, result);
    if (!tasks_missing_from(projects, snapshot.host.projects).empty() ||
        !changes_missing_from(projects, edits.changes).empty()) {
        throw Error(Failure::bug,
                    "the edited state does not read back as planned, so nothing was written");
    }
    return result;
}

std::vector<const Change*> changes_missing_from(const std::vector<Project>& projects,
                                                const std::vector<Change>& changes) {
    const auto values = values_of(projects);
    std::vector<const Change*> missing;
    for (const Change& change : changes) {
        constexpr double rpc_precision = 1e-6;
        const auto value = values.find(change.id);
        if (value == values.end() || std::abs(value->second - change.new_value) > rpc_precision) {
            missing.push_back(&change);
        }
    }
    return missing;
}

std::vector<TaskId> tasks_missing_from(const std::vector<Project>& after,
                                       const std::vector<Project>& before) {
    std::map<std::string_view, std::unordered_set<std::string_view>> present;
    for (const Project& project : after) {
        auto& names = present[project.url];
        for (const Task& task : project.tasks) names.insert(task.name);
    }
    std::vector<TaskId> missing;
    for (const Project& project : before) {
        const auto& names = present[project.url];
        for (const Task& task : project.tasks) {
            if (!task.finished && !names.contains(task.name)) {
                missing.push_back({project.url, task.name});
            }
        }
    }
    return missing;
}

}  // namespace retime::boinc
