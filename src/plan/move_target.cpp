// Where a move may lead.
#include <fmt/core.h>

#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/model/url.hpp"
#include "retime/plan/eligibility.hpp"
#include "retime/plan/move.hpp"

namespace retime::plan {
namespace {

std::string choice_of(std::string_view what, const std::set<std::string>& names) {
    return names.empty()
               ? fmt::format("there are no {}", what)
               : fmt::format("the {} are: {}", what, listed({names.begin(), names.end()}));
}

const Project& find_project(const Host& host, const std::string& typed) {
    std::set<std::string> names;
    std::vector<const Project*> by_name;
    for (const Project& project : host.projects) {
        if (project_key(project.url) == project_key(typed)) return project;
        if (is_project_name(typed, project.name)) by_name.push_back(&project);
        names.insert(fmt::format("{} ({})", project.name, project.url));
    }
    if (by_name.size() == 1) return *by_name.front();
    throw Error(Failure::usage,
                by_name.empty()
                    ? fmt::format("BOINC is not attached to {}", typed)
                    : fmt::format("several projects are called {}; give its URL", typed),
                choice_of("projects", names));
}

}  // namespace

std::string class_of(const AppVersion& version) {
    return version.plan_class.empty() ? "cpu" : version.plan_class;
}

MoveTarget find_move_target(const Host& host, const MoveRequest& request,
                            const CompatTable& table) {
    const Project& project = find_project(host, request.project);
    std::set<std::string> apps;
    std::set<std::string> classes;
    std::multimap<int, std::size_t, std::greater<>> targets;
    for (std::size_t i = 0; i < project.versions.size(); ++i) {
        const AppVersion& version = project.versions[i];
        apps.insert(version.app);
        if (version.app != request.app) continue;
        classes.insert(class_of(version));
        if (class_of(version) == request.to) targets.emplace(version.number, i);
    }
    if (classes.empty()) {
        throw Error(Failure::usage, fmt::format("{} has no app {}", project.name, request.app),
                    choice_of("apps", apps));
    }
    if (request.from == request.to) {
        throw Error(Failure::usage, "--from and --to name the same plan class",
                    choice_of("installed plan classes", classes));
    }
    const auto not_installed = [&](Failure failure, const std::string& name) {
        return Error(failure, fmt::format("no {} version of {} is installed", name, request.app),
                     choice_of("installed plan classes", classes));
    };
    if (!classes.contains(request.from)) throw not_installed(Failure::usage, request.from);
    if (targets.empty()) throw not_installed(Failure::unavailable, request.to);

    std::optional<std::string> refusal;
    for (const auto& [number, index] : targets) {
        auto why = why_unusable(host, project, project.versions[index], table);
        if (!why) return {project, index};
        if (!refusal) refusal = std::move(why);
    }
    throw Error(
        Failure::unavailable, *refusal,
        "no task was moved. Run boinc-retime doctor to see which versions can run on which card");
}

}  // namespace retime::plan
