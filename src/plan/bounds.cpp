#include "bounds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "retime/plan/limits.hpp"

namespace retime::plan {

// "While `flops` is in force, the limit must be at least this."
struct LimitUnder {
    Flops flops;
    Seconds limit{};
};

namespace {

Ops bound_for(const LimitUnder& wanted) {
    Ops bound{std::ceil((wanted.limit * wanted.flops).value)};
    while (bound / wanted.flops < wanted.limit) {
        bound.value =
            std::ceil(std::nextafter(bound.value, std::numeric_limits<double>::infinity()));
    }
    return bound;
}

// Meeting one limit can push another over the 120 s cliff. A limit that was met by raising the
// bound stays met, so this ends after at most one step for each.
Ops least_bound(Ops bound, const std::vector<LimitUnder>& limits) {
    for (;;) {
        const auto unmet = std::ranges::find_if(limits, [&](const LimitUnder& wanted) {
            return effective_limit(bound, wanted.flops) < wanted.limit;
        });
        if (unmet == limits.end()) return bound;
        bound = bound_for(*unmet);
    }
}

// Where in `changes` each of a project's values of one kind is, by its target.
std::unordered_map<std::string, std::size_t> index_of(const std::vector<Change>& changes,
                                                      Field field, const Project& project) {
    std::unordered_map<std::string, std::size_t> index;
    for (std::size_t i = 0; i < changes.size(); ++i) {
        const ValueId& id = changes[i].id;
        if (id.field == field && id.project == project.url) index.emplace(id.target, i);
    }
    return index;
}

}  // namespace

// What a workunit's tasks ask of its bound.
struct Bounds::BoundRequest {
    std::vector<LimitUnder> limits;
    std::string_view reason = "keeps the time limit from getting shorter";
    Seconds longest{};  // of the limits that came with a reason

    void explain(Seconds limit, std::string_view why) {
        if (limit <= longest) return;
        longest = limit;
        reason = why;
    }
};

Bounds::Bounds(const Project& project, const EditHistory& edit_history,
               const std::vector<Change>& planned)
    : project_(project) {
    const auto new_flops = index_of(planned, Field::flops, project);
    const auto new_bounds = index_of(planned, Field::bound, project);
    const auto planned_value = [&](const auto& index, const std::string& target, double today) {
        const auto found = index.find(target);
        return found == index.end() ? today : planned[found->second].new_value;
    };
    const auto values = [&](const std::string& target, const Resources& resources, bool lasts) {
        const double today = resources.flops.value.value;
        const Flops planned_flops{planned_value(new_flops, target, today)};
        const Flops server{edit_history.original_of({Field::flops, project.url, target}, today)};
        return lasts ? FlopsValues{Flops{today}, planned_flops, Flops{today}, planned_flops}
                     : FlopsValues{Flops{today}, planned_flops, server, server};
    };
    for (const AppVersion& version : project.versions) {
        by_version_.push_back(values(key_of(version), version.resources, project.has_app_info));
    }
    for (const Workunit& workunit : project.workunits) {
        if (workunit.own_resources) {
            by_workunit_.emplace(bounds_.size(),
                                 values(workunit.name, *workunit.own_resources, false));
        }
        bounds_.push_back(
            Ops{planned_value(new_bounds, workunit.name, workunit.bound.value.value)});
    }
}

void Bounds::require(MinLimit limit) {
    required_.push_back(std::move(limit));
}

void Bounds::move(const Task& task, std::size_t version) {
    moves_[&task] = version;
}

Seconds Bounds::planned_limit(const Task& task) const {
    return effective_limit(bounds_[task.workunit], flops_after_move(task).planned);
}

void Bounds::raise(Keep keep, std::vector<Change>& changes) {
    std::vector<BoundRequest> requests(bounds_.size());
    for (const Task& task : project_.tasks) {
        if (!task.finished) keep_limit(task, keep, requests[task.workunit]);
    }
    for (const MinLimit& required : required_) {
        const FlopsValues& flops = flops_after_move(*required.task);
        BoundRequest& request = requests[required.task->workunit];
        request.limits.push_back({flops.planned, required.limit});
        request.limits.push_back({flops.planned_after_reply, required.limit});
        request.explain(required.limit, required.reason);
    }

    const auto earlier = index_of(changes, Field::bound, project_);
    for (std::size_t i = 0; i < bounds_.size(); ++i) {
        const Ops bound = least_bound(bounds_[i], requests[i].limits);
        if (bound == bounds_[i]) continue;
        bounds_[i] = bound;
        const Workunit& workunit = project_.workunits[i];
        const auto found = earlier.find(workunit.name);
        Change& change = found == earlier.end() ? changes.emplace_back() : changes[found->second];
        change = {{Field::bound, project_.url, workunit.name},
                  workunit.bound.value.value,
                  bound.value,
                  std::string{requests[i].reason},
                  workunit.bound.span};
    }
    std::erase_if(changes,
                  [](const Change& change) { return change.new_value == change.old_value; });
}

const Bounds::FlopsValues& Bounds::flops_of(const Task& task) const {
    const auto own = by_workunit_.find(task.workunit);
    return own == by_workunit_.end() ? by_version_[task.version] : own->second;
}

const Bounds::FlopsValues& Bounds::flops_after_move(const Task& task) const {
    const auto move = moves_.find(&task);
    return move == moves_.end() ? flops_of(task) : by_version_[move->second];
}

void Bounds::keep_limit(const Task& task, Keep keep, BoundRequest& request) const {
    if (!project_.versions[task.version].has_time_limit) return;
    const FlopsValues& before = flops_of(task);
    const FlopsValues& after = flops_after_move(task);
    const Ops bound = bounds_[task.workunit];
    const bool is_todays = keep == Keep::todays_limits;
    const Seconds limit = effective_limit(bound, is_todays ? before.today : before.planned);
    const Seconds limit_after_reply =
        effective_limit(bound, is_todays ? before.today_after_reply : before.planned_after_reply);
    request.limits.insert(request.limits.end(),
                          {{after.planned, limit}, {after.planned_after_reply, limit_after_reply}});

    // Only under the planned figure: under both, each restart would multiply it again.
    if (is_todays && task.progress && task.progress->limit_in_force > limit &&
        !has_stalled(*task.progress)) {
        request.limits.push_back({after.planned, *task.progress->limit_in_force});
        request.explain(*task.progress->limit_in_force,
                        "keeps the time limit that the task started with");
    }
}

}  // namespace retime::plan
