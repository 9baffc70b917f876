// The promises of docs/safety.md, with a run disturbed at each of its calls in turn.
#include <fmt/core.h>

#include "trial.hpp"

namespace retime::trials {
namespace {

// "first" is alone on the slow card, and gets back there only under a temporary rule.
void set_up_beside_an_idle_card(Machine& machine) {
    give_speeds(machine);
    machine.add(task_of("short", 30s, 1h));
    machine.add(task_of("first", 1h, 2h));
    start_with_users_choices(machine);
    machine.clock.advance(70s);
}

// So many wait that each project is held as a whole: ours by a rule, and the other by a suspension.
void set_up_with_a_long_queue(Machine& machine) {
    set_up_swapped(machine);
    give_speeds(machine);
    for (int i = 0; i < 9; ++i) {
        for (const std::string& url : {fake::project_url, other_url}) {
            machine.boinc.add_task(url, task_of(fmt::format("queued{}", i), 1h, 2h));
        }
    }
    machine.clock.advance(40s);
}

void set_up_fixed(Machine& machine) {
    set_up_swapped(machine);
    give_speeds(machine);
    machine.run(commands::fix);
    machine.clock.advance(10s);
}

void set_up_for_a_move(Machine& machine) {
    set_up_swapped(machine);
    machine.options.move = {{fake::project_url, "sieve", "cuda", "cpu"}, true};
}

bool is_first_fixed(Machine& machine) {
    return bound_of(machine, "first") > 7h * fake::server_flops;
}

bool are_short_tasks_fixed(Machine& machine) {
    return bound_of(machine, "waiting") > 700s * fake::server_flops;
}

bool is_measured(Machine& machine) {
    return machine.run(commands::status).devices.back().speed.value().source == Source::measured;
}

bool is_undone(Machine& machine) {
    return bound_of(machine, "waiting") == 2h * fake::server_flops;
}

bool is_moved(Machine& machine) {
    return task_named(machine, "waiting").version == fake::sieve_on_cpu;
}

const Scenario beside_an_idle_card{"FixBesideAnIdleCard",
                                   set_up_beside_an_idle_card,
                                   run_of(commands::fix),
                                   is_first_fixed,
                                   {"stop", "read_config"}};
const Scenario a_long_queue{"FixWithALongQueue",
                            set_up_with_a_long_queue,
                            run_of(commands::fix),
                            is_fixed,
                            {"stop", "stage_config", "resume_project"}};
const Scenario a_probe{"Probe",
                       set_up_swapped,
                       run_of(commands::probe),
                       is_measured,
                       {"set_mode", "suspend", "resume"}};
const Scenario an_undo{"Undo", set_up_fixed, run_of(commands::undo), is_undone, {"stop"}};
const Scenario a_move{"Move", set_up_for_a_move, run_of(commands::move), is_moved, {"stop"}};
const Scenario a_draining_watch{"DrainingWatch",
                                [](Machine& machine) { set_up_for_a_drain(machine, 26s); },
                                [](Machine& machine) { return machine.watch_for(45s); },
                                are_short_tasks_fixed,
                                {"stop", "read_config"}};

bool any_call(const Call&) {
    return true;
}

// Between two of these, a run only looks.
bool is_a_step(const Call& call) {
    return call.changes_the_client() || call.name == "commit";
}

using Check = std::function<void(Trial&, const Call&)>;

// Gives `check` a new host for each call that is wanted. It ends at the first that fails.
void sweep(const Scenario& scenario, bool (*is_wanted)(const Call&), const Check& check) {
    Trial undisturbed{scenario};
    std::string last_step = "the start";
    int tried = 0;
    for (const Call& call : fake::calls_of(undisturbed, scenario.run)) {
        SCOPED_TRACE(fmt::format("call {}, {}, after {}", call.number, call.name, last_step));
        if (is_a_step(call)) last_step = call.name;
        if (!is_wanted(call)) continue;
        Trial trial{scenario};
        check(trial, call);
        ++tried;
        if (::testing::Test::HasFailure()) return;
    }
    EXPECT_GT(tried, 5);
}

std::optional<report::Report> strike(Trial& trial, Fault fault, const Call& call) {
    fake::Outcome outcome = fake::run_with_fault(trial, trial.scenario.run, fault, call);
    EXPECT_TRUE(outcome.has_struck);
    return std::move(outcome.report);
}

// The run itself must put the client back, and may not claim what it has not done.
Check is_survived(Fault fault) {
    return [fault](Trial& trial, const Call& call) {
        const report::Report report = strike(trial, fault, call).value();
        if (report.error) {
            EXPECT_NE(report.error->failure(), Failure::bug) << report.error->what();
        }
        const bool is_done = trial.scenario.is_done(trial);
        EXPECT_EQ(report.changed, is_done && trial.scenario.restarts());
        trial.expect_as_it_began();
        if (is_done) return;
        const bool is_ended_watcher =
            fault == Fault::signal && trial.scenario.name == a_draining_watch.name;
        EXPECT_TRUE(report.error || is_ended_watcher);
        trial.expect_the_next_run_to_succeed();
        trial.expect_as_it_began();
    };
}

class EachCall : public ::testing::TestWithParam<Scenario> {};

TEST_P(EachCall, IsFromARunThatDoesItsJob) {
    Trial trial{GetParam()};
    ASSERT_FALSE(GetParam().is_done(trial));
    std::set<std::string> names;
    for (const Call& call : fake::calls_of(trial, GetParam().run)) names.insert(call.name);
    EXPECT_TRUE(names.contains("write journal") && names.contains("commit"));
    for (const std::string& name : GetParam().calls) EXPECT_TRUE(names.contains(name)) << name;
    EXPECT_TRUE(GetParam().is_done(trial));
    EXPECT_FALSE(trial.boinc.has_stop_marker());
    trial.expect_as_it_began();
}

TEST_P(EachCall, MayFail) {
    sweep(GetParam(), any_call, is_survived(Fault::failure));
}

TEST_P(EachCall, MayBeTheRunsLast) {
    sweep(GetParam(), any_call, [](Trial& trial, const Call& call) {
        strike(trial, Fault::kill, call);
        trial.expect_the_next_run_to_succeed();
        trial.expect_as_it_began();
    });
}

INSTANTIATE_TEST_SUITE_P(Faults, EachCall,
                         ::testing::Values(a_fix, beside_an_idle_card, a_long_queue, a_probe,
                                           an_undo, a_move, a_draining_watch));

class EachStep : public ::testing::TestWithParam<Scenario> {};

TEST_P(EachStep, MayLoseItsReply) {
    sweep(
        GetParam(), [](const Call& call) { return call.changes_the_client(); },
        is_survived(Fault::lost_reply));
}

TEST_P(EachStep, MayMeetASignal) {
    sweep(GetParam(), is_a_step, is_survived(Fault::signal));
}

TEST_P(EachStep, MayFailForTheRestOfTheRun) {
    sweep(GetParam(), is_a_step, [](Trial& trial, const Call& call) {
        const report::Report report = strike(trial, Fault::lasting_failure, call).value();
        if (!trial.boinc.has_process()) {
            EXPECT_FALSE(call.is_to_store()) << "a full disk is no reason to leave it stopped";
            EXPECT_TRUE(report.error ? report.error->failure() == Failure::left_stopped
                                     : trial.events.count(EventKind::failure, "left stopped") > 0);
        }
        // A task that cannot be noted in the journal is not held, and the user is told.
        if (has_finding(report, FindingCode::card_changed) ||
            trial.events.count(EventKind::finding, "changed cards") > 0) {
            trial.allow_card_changes();
        }
        trial.expect_the_next_run_to_succeed();
        trial.expect_as_it_began();
    });
}

// A client that others start knows neither the cards nor the snooze, so less is promised.
void expect_a_new_client_set_right(Trial& trial) {
    trial.clock.advance(3s);
    trial.scenario.run(trial);
    trial.expect_nothing_held();
    trial.boinc.start();
    trial.clock.advance(3s);
    trial.expect_nothing_held();
    trial.expect_no_task_lost();
}

TEST_P(EachStep, MayMeetAPowerCut) {
    for (const bool starts_at_boot : {false, true}) {
        SCOPED_TRACE(starts_at_boot ? "it starts at boot" : "it stays down");
        sweep(GetParam(), is_a_step, [&](Trial& trial, const Call& call) {
            strike(trial, Fault::kill, call);
            trial.boinc.reboot();
            if (starts_at_boot) trial.boinc.start();
            expect_a_new_client_set_right(trial);
        });
    }
}

TEST_P(EachStep, MayMeetACrashOfTheClient) {
    sweep(GetParam(), is_a_step, [](Trial& trial, const Call& call) {
        const auto crash = [&] { trial.boinc.crash(); };
        EXPECT_TRUE(fake::run_with_action(trial, trial.scenario.run, crash, call).has_struck);
        expect_a_new_client_set_right(trial);
    });
}

// `undo` and `move` take the same steps as `fix`.
INSTANTIATE_TEST_SUITE_P(Faults, EachStep,
                         ::testing::Values(a_fix, a_long_queue, a_probe, a_draining_watch));

// rescue_test.cpp has the calls before the stop.
TEST(EachCallToTheNewClient, MayFollowASnooze) {
    int snoozes = 0;
    sweep(
        a_long_queue, [](const Call& call) { return !call.is_to_store(); },
        [&](Trial& trial, const Call& call) {
            const int before = snoozes;
            const auto snooze = [&] {
                if (trial.boinc.tally().starts == 1 || !trial.boinc.answers()) return;
                trial.boinc.set_mode(Activity::gpu, RunMode::never, 1h);
                ++snoozes;
            };
            EXPECT_FALSE(fake::run_with_action(trial, trial.scenario.run, snooze, call)
                             .report.value()
                             .error);
            EXPECT_EQ(trial.boinc.mode(Activity::gpu).remaining > 55min, snoozes > before);
            trial.boinc.set_mode(Activity::gpu, RunMode::automatic);
            trial.expect_nothing_held();
        });
    EXPECT_GT(snoozes, 10);
}

}  // namespace
}  // namespace retime::trials
