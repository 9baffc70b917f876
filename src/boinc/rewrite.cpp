#include "retime/boinc/rewrite.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "retime/boinc/state_file.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"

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
            throw Error(Failure::bug,
                        "two edits overlap in " + file.path.native() + ", so nothing was written",
                        "please report this");
        }
        result.text.append(file.text, copied, splice.span.offset - copied) += splice.text;
        copied = splice.span.offset + splice.span.length;
    }
    result.text.append(file.text, copied);
    return result;
}

void add_suspensions(const Project& project, const Edits& edits, std::vector<Splice>& splices) {
    const auto toggle = [&](const auto& record) {
        splices.push_back({record.suspension, record.suspended ? "" : "<suspended_via_gui/>"});
    };
    if ((project.suspended ? edits.resume_projects : edits.suspend_projects)
            .contains(project.url)) {
        toggle(project);
    }
    if (edits.suspend.empty() && edits.resume.empty()) return;
    for (const Task& task : project.tasks) {
        const auto& wanted = task.suspended ? edits.resume : edits.suspend;
        if (wanted.contains({project.url, task.name})) toggle(task);
    }
}

// The client discards a task unless all three match one of its app's versions.
void add_version(std::string_view state, const Task& task, const AppVersion& version,
                 std::vector<Splice>& splices) {
    const std::pair<std::string_view, std::string> fields[] = {
        {"platform", version.platform},
        {"version_num", std::to_string(version.number)},
        {"plan_class", version.plan_class}};
    for (const auto& field : fields) {
        const std::string element =
            field.second.empty()
                ? ""
                : fmt::format("<{0}>{1}</{0}>", field.first, escaped(field.second));
        Scanner scanner{state.substr(task.record)};
        scanner.next();
        const std::size_t inside = task.record + scanner.token_end();
        bool is_present = false;
        scanner.children([&] {
            const std::size_t start = scanner.token_start();
            if (std::string old; scanner.read(field.first, old)) {
                is_present = true;
                if (old == field.second) return true;
                splices.push_back({{task.record + start, scanner.token_end() - start}, element});
                return true;
            }
            return scanner.skip_text("stderr_out");
        });
        if (!is_present) splices.push_back({{inside, 0}, element});
    }
}

void add_moves(const DataDirFiles& files, const std::vector<Move>& moves,
               std::vector<Splice>& splices) {
    if (moves.empty()) return;
    std::map<TaskId, const AppVersion*> targets;
    for (const Move& move : moves) targets.emplace(move.task, &move.to);
    for (const Project& project : files.host.projects) {
        for (const Task& task : project.tasks) {
            if (const auto to = targets.find({project.url, task.name}); to != targets.end()) {
                add_version(files.editable.state.text, task, *to->second, splices);
            }
        }
    }
}

// Whether a number that any field can hold takes the place of the number in the right element. The
// last line is left out, as its length decides whether the client finds the closing tag there.
bool swaps_a_number(std::string_view text, std::size_t last_line, const Change& change) {
    constexpr double least = 1e-3;
    constexpr double greatest = 1e50;
    const auto [offset, length] = change.span;
    if (length == 0 || offset + length >= last_line) return false;
    std::string_view before = text.substr(0, offset);
    before.remove_prefix(before.rfind('<') + 1);
    return take_until(before, '>') == to_string(change.id.field) && before.empty() &&
           text[offset + length] == '<' && change.new_value >= least &&
           change.new_value <= greatest;
}

bool has_twin_versions(const Project& project) {
    std::set<std::string> keys;
    return !std::ranges::all_of(project.versions, [&](const AppVersion& version) {
        return keys.insert(key_of(version)).second;
    });
}

// Such edits leave every tag as it is, so the files are sure to read back as planned.
bool only_swaps_numbers(const DataDirFiles& files, const Edits& edits) {
    if (!edits.suspend.empty() || !edits.resume.empty() || !edits.moves.empty() ||
        std::ranges::any_of(files.host.projects, has_twin_versions)) {
        return false;
    }
    const std::string_view state = files.editable.state.text;
    const std::size_t last_line = state.rfind('\n', state.rfind("</client_state>")) + 1;
    std::vector<const char*> places;
    for (const Change& change : edits.changes) {
        const std::string_view text =
            change.in_app_info ? files.editable.app_infos.at(change.id.project).text : state;
        if (!swaps_a_number(text, change.in_app_info ? text.size() : last_line, change))
            return false;
        places.push_back(&text[change.span.offset]);
    }
    std::ranges::sort(places);
    return std::ranges::adjacent_find(places) == places.end();
}

}  // namespace

void check_rewrite(const DataDirFiles& files, const Edits& edits) {
    if (!only_swaps_numbers(files, edits)) rewrite(files, edits);
}

EditableFiles rewrite(const DataDirFiles& files, const Edits& edits) {
    std::vector<Splice> in_state;
    std::map<std::string, std::vector<Splice>> in_app_info;
    for (const Change& change : edits.changes) {
        (change.in_app_info ? in_app_info[change.id.project] : in_state)
            .push_back(splice_for(change));
    }
    for (const Project& project : files.host.projects) add_suspensions(project, edits, in_state);
    add_moves(files, edits.moves, in_state);

    EditableFiles result{spliced(files.editable.state, std::move(in_state)), {}};
    for (const auto& [url, file] : files.editable.app_infos) {
        result.app_infos.emplace(url, spliced(file, std::move(in_app_info[url])));
    }

    if (const auto problem = reason_to_ignore(result.state.text)) {
        reject_state(result.state.path.native(), *problem);
    }
    const auto projects = load_projects(files.folder, result);
    if (!tasks_missing_from(projects, files.host.projects).empty() ||
        !changes_missing_from(projects, edits.changes).empty() ||
        !moves_missing_from(projects, edits.moves).empty()) {
        throw Error(Failure::bug,
                    "the edited state does not read back as planned, so nothing was written",
                    "please report this");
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

std::vector<const Move*> moves_missing_from(const std::vector<Project>& projects,
                                            const std::vector<Move>& moves) {
    if (moves.empty()) return {};
    std::map<TaskId, std::string> versions;
    for (const Project& project : projects) {
        for (const Task& task : project.tasks) {
            versions.emplace(TaskId{project.url, task.name},
                             key_of(project.versions[task.version]));
        }
    }
    std::vector<const Move*> missing;
    for (const Move& move : moves) {
        if (versions[move.task] != key_of(move.to)) missing.push_back(&move);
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
