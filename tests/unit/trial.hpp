// A host to disturb a run on, and the promises of docs/safety.md as checks of that host.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "faults.hpp"

namespace retime::trials {

using namespace std::chrono_literals;
using fake::Call;
using fake::CheckpointHabit;
using fake::Fault;
using fake::Machine;
using fake::task_of;

inline const std::string other_url = "http://other.example/";

inline Host two_project_host() {
    Host host = fake::two_card_host();
    Project other = host.projects.front();
    other.name = "Other";
    other.url = other_url;
    host.projects.push_back(other);
    return host;
}

inline const Project& project_of(const Machine& machine) {
    return machine.boinc.host().projects.front();
}

inline const Task& task_named(const Machine& machine, const std::string& name) {
    const std::vector<Task>& tasks = project_of(machine).tasks;
    return tasks.at(std::ranges::find(tasks, name, &Task::name) - tasks.begin());
}

inline Ops bound_of(const Machine& machine, const std::string& name) {
    return project_of(machine).workunits[task_named(machine, name).workunit].bound.value;
}

inline std::optional<Journal> journal_of(const Machine& machine) {
    return store::Store{machine.boinc.data_dir(), store::Access::read_only}.open_journal();
}

inline bool has_finding(const report::Report& report, FindingCode code) {
    return std::ranges::count(report.findings, code, &Finding::code) > 0;
}

inline void give_speeds(Machine& machine) {
    machine.options.speeds.given = {{fake::fast_card, fake::server_flops * 7},
                                    {fake::slow_card, fake::server_flops}};
}

// Every host has a task and a network snooze that are the user's own, and must stay so.
inline void start_with_users_choices(Machine& machine) {
    fake::NewTask users = task_of("users", 1h, 100h);
    users.is_suspended = true;
    machine.add(users);
    machine.boinc.start();
    machine.clock.advance(2s);
    machine.boinc.set_mode(Activity::network, RunMode::never, 100h);
}

// "first" is on the slow card and "second" on the fast one, which a plain start would swap.
inline void set_up_swapped(Machine& machine) {
    fake::NewTask second = task_of("second", 1h, 2h);
    fake::NewTask first = task_of("first", 1h, 2h);
    first.is_suspended = true;
    for (const auto& task : {first, second, task_of("cpu", 9h, 90h, fake::sieve_on_cpu)}) {
        machine.add(task);
    }
    start_with_users_choices(machine);
    machine.boinc.set_suspended(fake::id_of("first"), false);
    machine.clock.advance(2s);
    machine.add(task_of("waiting", 1h, 2h, fake::sieve_on_gpu));
    machine.clock.advance(70s);
}

inline bool is_fixed(Machine& machine) {
    return bound_of(machine, "waiting") > 7h * fake::server_flops;
}

// Hands out one task, slowly.
struct SlowServer : fake::Server {
    fake::Reply answer(const fake::Request&) override {
        if (std::exchange(has_sent, true)) return {.backoff = 24h};
        return {.tasks = {task_of("sent", 100s, 1e5s)}, .delay = delay};
    }
    Seconds delay{8};
    bool has_sent = false;
};

inline fake::NewTask never_saving(fake::NewTask task) {
    task.job.checkpoints = CheckpointHabit::never();
    return task;
}

// No task ever checkpoints, so the watcher lets the slow card drain. Its task
// has 20 s to go, and the fast card's has `time_left`.
inline void set_up_for_a_drain(Machine& machine, Seconds time_left) {
    give_speeds(machine);
    machine.add(never_saving(task_of("second", 610s + time_left, 100h)));
    machine.add(never_saving(task_of("first", 90s, 100h)));
    start_with_users_choices(machine);
    machine.clock.advance(560s);
    for (const char* name : {"next", "waiting"})
        machine.add(never_saving(task_of(name, 100s, 130s)));
    machine.clock.advance(50s);
}

struct Scenario {
    std::string name;
    void (*set_up)(Machine&);
    fake::Run run;
    bool (*is_done)(Machine&);
    std::set<std::string> calls;  // some that set it apart, and that it must make

    bool restarts() const { return calls.contains("stop"); }
};

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name for it
inline void PrintTo(const Scenario& scenario, std::ostream* out) {
    *out << scenario.name;
}

inline fake::Run run_of(commands::Command command) {
    return [command](Machine& machine) { return machine.run(command); };
}

inline const Scenario a_fix{
    "Fix", set_up_swapped, run_of(commands::fix), is_fixed, {"stop", "resume"}};

// A host in a scenario, and what it was like before the run.
class Trial : public Machine {
public:
    explicit Trial(const Scenario& chosen) : Machine{two_project_host()}, scenario(chosen) {
        scenario.set_up(*this);
        for (const client::ActiveTask& task : boinc.active_tasks()) cards_[task.id] = task.cards;
    }

    void expect_no_task_lost() const {
        const fake::Tally tally = boinc.tally();
        EXPECT_EQ(tally.aborted + tally.failed + tally.dropped, 0);
    }

    // Nothing of ours is in force, or would be after a crash.
    void expect_nothing_held() const {
        EXPECT_FALSE(journal_of(*this));
        EXPECT_FALSE(boinc.staged_config);
        for (const Host* host : {&boinc.host(), &boinc.saved_host()}) {
            for (const Project& project : host->projects) {
                EXPECT_FALSE(project.suspended) << project.name;
                for (const Task& task : project.tasks) {
                    EXPECT_EQ(task.suspended, task.name == "users") << task.name;
                    EXPECT_FALSE(boinc.is_stranded({project.url, task.name})) << task.name;
                }
            }
        }
        for (const Project& project : boinc.host().projects)
            EXPECT_TRUE(project.exclusions.empty());
        for (const Activity activity : {Activity::tasks, Activity::gpu}) {
            EXPECT_EQ(boinc.mode(activity).current, RunMode::automatic);
        }
        EXPECT_EQ(boinc.mode(Activity::network).permanent, RunMode::automatic);
    }

    void expect_as_it_began() {
        ASSERT_TRUE(boinc.answers());
        expect_nothing_held();
        EXPECT_GT(boinc.mode(Activity::network).remaining, 90h);
        clock.advance(5s);
        expect_no_task_lost();
        const std::vector<client::ActiveTask> active = boinc.active_tasks();
        for (const auto& [id, cards] : cards_) {
            const fake::TaskRecord& record = boinc.records().at(id);
            EXPECT_LE(record.discarded, options.policy.max_loss) << id.name;
            if (may_change_cards_) continue;
            EXPECT_EQ(record.cards, std::vector<std::vector<int>>{cards}) << id.name;
            const auto task = std::ranges::find(active, id, &client::ActiveTask::id);
            EXPECT_TRUE(record.end || (task != active.end() && task->busy)) << id.name;
        }
    }

    void allow_card_changes() { may_change_cards_ = true; }

    void expect_the_next_run_to_succeed() {
        clock.advance(3s);
        const report::Report report = scenario.run(*this);
        EXPECT_FALSE(report.error) << report.error->what();
        EXPECT_TRUE(scenario.is_done(*this));
    }

    const Scenario& scenario;

private:
    std::map<TaskId, std::vector<int>> cards_;
    bool may_change_cards_ = false;
};

}  // namespace retime::trials
