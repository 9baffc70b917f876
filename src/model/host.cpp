#include "retime/model/host.hpp"

#include <fmt/core.h>

#include <cmath>

#include "retime/model/text.hpp"

namespace retime {

Seconds Progress::unsaved() const {
    if (!in_this_process || on_stop == OnStop::loses_nothing) return {};
    return on_stop == OnStop::loses_all ? elapsed : std::max(elapsed - saved, Seconds{});
}

const Resources& Project::resources_of(const Task& task) const {
    const auto& own = workunits[task.workunit].own_resources;
    return own ? *own : versions[task.version].resources;
}

InventedProgress InventedProgress::of(const Project& project, const Task& task) {
    return {project.workunits[task.workunit].estimate / project.resources_of(task).flops.value};
}

InventedProgress InventedProgress::through(Seconds elapsed, double fraction_done) {
    return {-elapsed / std::log1p(-fraction_done)};
}

double InventedProgress::at(Seconds elapsed) const {
    return 1 - std::exp(-elapsed / estimate);
}

bool InventedProgress::fits(Seconds elapsed, double fraction_done) const {
    return elapsed > begins_after && std::abs(at(elapsed) - fraction_done) < 1e-4;
}

std::optional<CardId> present_card(const Project& project, const Task& task) {
    const auto vendor = project.resources_of(task).vendor;
    if (task.finished || !vendor || !task.progress || !task.progress->card) return std::nullopt;
    return CardId{*vendor, *task.progress->card};
}

std::string key_of(const AppVersion& version) {
    return fmt::format("{} {} {} {}", version.app, version.number,
                       version.plan_class.empty() ? "cpu" : version.plan_class, version.platform);
}

std::string subject_of(const Project& project, const AppVersion& version) {
    return project.url + ' ' + key_of(version);
}

bool uses_technology(const AppVersion& version, std::string_view technology) {
    return contains(version.plan_class, technology == "podman" ? "docker" : technology);
}

std::string label_of(const AppVersion& version) {
    auto label =
        fmt::format("{} {}.{:02}", version.app, version.number / 100, version.number % 100);
    return version.plan_class.empty() ? label : fmt::format("{} ({})", label, version.plan_class);
}

}  // namespace retime
