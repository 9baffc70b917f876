// Small hosts for the planner's tests, and a way to apply a plan to one.
#pragma once

#include "retime/plan/planner.hpp"

namespace retime::testing {

inline constexpr Flops server_flops{100 * giga};
inline constexpr WallTime today{Seconds{2e9}};
inline constexpr CardId fast{Vendor::nvidia, 0};
inline constexpr CardId slow{Vendor::nvidia, 1};

inline XmlValue<Flops> stored(Flops flops) {
    return {flops, {1, 1}};
}

inline Speed given(double gflops) {
    return {Source::given, Flops{gflops * giga}};
}

inline Speed measured(double fp32, double fp64, double bandwidth) {
    return {Source::measured, Flops{fp32 * giga}, Flops{fp64 * giga}, bandwidth * giga};
}

// Times are under the version's flops.
inline Task& add_task(Project& project, double estimate, double limit, std::size_t version = 0) {
    const Flops flops = project.versions[version].resources.flops.value;
    const std::string name = "task" + std::to_string(project.workunits.size());
    project.workunits.push_back({name,
                                 project.versions[version].app,
                                 Seconds{estimate} * flops,
                                 {Seconds{limit} * flops, {1, 1}}});
    return project.tasks.emplace_back(Task{name, project.workunits.size() - 1, version});
}

// Two cards seven times apart, and one task of 100 s that is allowed 1000.
struct Scene {
    Host host;
    Speeds speeds{{fast, given(700)}, {slow, given(100)}};
    EditHistory edit_history;
    plan::Policy policy;

    Scene() {
        host.cards = {{fast, "fast", Flops{900 * giga}, CardUse::used, true},
                      {slow, "slow", Flops{300 * giga}}};
        Project& first = host.projects.emplace_back(Project{"http://a/", "A"});
        first.versions = {
            {"app", 100, "cuda", "linux", {Vendor::nvidia, 1, 1, stored(server_flops)}}};
        add_task(first, 100, 1000);
    }

    Project& project() { return host.projects.front(); }
    Plan plan() const { return plan::make_plan(host, speeds, edit_history, policy, today); }

    void apply(const Plan& plan) {
        edit_history = edit_history.after(values_of(host.projects), plan.changes, today);
        for (const Change& change : plan.changes) set(change.id, change.new_value);
    }

    Scene& fix() {
        apply(plan());
        return *this;
    }

    void set(const ValueId& id, double value) {
        Project& owner = *std::ranges::find(host.projects, id.project, &Project::url);
        if (id.field == Field::dcf) owner.dcf.value = value;
        for (AppVersion& version : owner.versions) {
            if (key_of(version) == id.target) version.resources.flops.value = Flops{value};
        }
        for (Workunit& workunit : owner.workunits) {
            if (workunit.name != id.target) continue;
            if (id.field == Field::bound) workunit.bound.value = Ops{value};
            if (id.field == Field::flops) workunit.own_resources->flops.value = Flops{value};
        }
    }

    // In seconds under the server's flops.
    double limit(std::size_t workunit = 0) {
        return (project().workunits[workunit].bound.value / server_flops).count();
    }
    double flops_share() { return project().versions[0].resources.flops.value / server_flops; }
};

inline bool has_finding(const Findings& findings, FindingCode code) {
    return std::ranges::count(findings, code, &Finding::code) > 0;
}

}  // namespace retime::testing
