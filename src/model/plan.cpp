#include "retime/model/plan.hpp"

namespace retime {

std::string_view to_string(Field field) {
    constexpr std::array names{"rsc_fpops_bound", "flops", "duration_correction_factor"};
    return names.at(static_cast<std::size_t>(field));
}

ValueId flops_id_of(const Project& project, const Task& task) {
    const Workunit& workunit = project.workunits[task.workunit];
    return {Field::flops, project.url,
            workunit.own_resources ? workunit.name : key_of(project.versions[task.version])};
}

void apply_moves(Host& host, const std::vector<Move>& moves) {
    if (moves.empty()) return;
    std::map<TaskId, std::string> targets;
    for (const Move& move : moves) targets.emplace(move.task, key_of(move.to));
    for (Project& project : host.projects) {
        for (Task& task : project.tasks) {
            const auto target = targets.find({project.url, task.name});
            if (target == targets.end()) continue;
            const auto version = std::ranges::find(project.versions, target->second, key_of);
            task.version = static_cast<std::size_t>(version - project.versions.begin());
        }
    }
}

std::map<ValueId, double> values_of(const std::vector<Project>& projects) {
    std::map<ValueId, double> values;
    for (const Project& project : projects) {
        const auto add = [&](Field field, std::string target, double value) {
            values.emplace(ValueId{field, project.url, std::move(target)}, value);
        };
        add(Field::dcf, project.url, project.dcf.value);
        for (const AppVersion& version : project.versions) {
            add(Field::flops, key_of(version), version.resources.flops.value.value);
        }
        for (const Workunit& workunit : project.workunits) {
            add(Field::bound, workunit.name, workunit.bound.value.value);
            if (const auto& own = workunit.own_resources) {
                add(Field::flops, workunit.name, own->flops.value.value);
            }
        }
    }
    return values;
}

}  // namespace retime
