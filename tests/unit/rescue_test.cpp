// The rescue rule of docs/safety.md, with the real commands on the fake client.
#include <gtest/gtest.h>

#include "fake/machine.hpp"
#include "retime/boinc/rules.hpp"
#include "trial.hpp"

namespace retime::rescue {
namespace {

using namespace std::chrono_literals;
using fake::CheckpointHabit;

// "victim" is on the slow card with 10,000 s saved, a limit of 10,200 s and a need of 10,212 s.
// "neighbour" has just taken over the fast card, or a CPU. We come 125 s later.
struct Case {
    std::string name;
    CheckpointHabit victim{Seconds{120}, Seconds{260}};
    CheckpointHabit neighbour = CheckpointHabit::every(Seconds{60});
    std::size_t neighbours_version = fake::sieve_on_gpu;
    Seconds limit{10200};
    Seconds need{10212};
    Seconds neighbours_start{10000};
};

struct LateHost : fake::Machine {
    explicit LateHost(const Case& chosen) {
        const bool is_on_cpu = chosen.neighbours_version == fake::sieve_on_cpu;
        add(fake::task_of("forerunner", is_on_cpu ? 40'000s : chosen.neighbours_start, 4e6s));
        fake::NewTask victim =
            fake::task_of("victim", chosen.need / fake::slow_card_slowdown, chosen.limit);
        victim.job.checkpoints = chosen.victim;
        add(victim);
        boinc.start();
        clock.advance(chosen.neighbours_start);
        fake::NewTask neighbour =
            fake::task_of("neighbour", 40'000s, 4e6s, chosen.neighbours_version);
        neighbour.job.checkpoints = chosen.neighbour;
        add(neighbour);
        clock.advance(10'125s - chosen.neighbours_start);
    }

    bool has_finished_victim() {
        clock.advance(20min);
        const auto& end = record_of("victim").end;
        return end && end->exit_status == 0;
    }

    Seconds greatest_loss() const {
        Seconds loss{};
        for (const auto& entry : boinc.records()) loss = std::max(loss, entry.second.discarded);
        return loss;
    }

    bool has_suspended_task() const {
        return std::ranges::any_of(boinc.host().projects.front().tasks, &Task::suspended);
    }
};

const Case cases[] = {
    {.name = "OutOfStep", .neighbour = {Seconds{139}, Seconds{260}}},
    {.name = "OutOfStepTheOtherWay", .neighbour = {Seconds{121}, Seconds{260}}},
    {.name = "NeighbourCheckpointsOnce", .neighbour = CheckpointHabit::once(Seconds{2})},
    {.name = "NeighbourNeverCheckpoints", .neighbour = CheckpointHabit::never()},
    {.name = "VictimCheckpointsOnce",
     .victim = CheckpointHabit::once(Seconds{10000}),
     .limit = Seconds{10162},
     .need = Seconds{10170}},
    {.name = "CpuTaskNeverCheckpoints",
     .neighbour = CheckpointHabit::never(),
     .neighbours_version = fake::sieve_on_cpu},
    {.name = "CpuTaskCheckpointsOnce",
     .neighbour = CheckpointHabit::once(Seconds{2}),
     .neighbours_version = fake::sieve_on_cpu},
    {.name = "NeighboursCheckpointsSaveNothing",
     .neighbour = {Seconds{60}, Seconds{60}, OnStop::loses_all}},
};

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name for it
void PrintTo(const Case& chosen, std::ostream* out) {
    *out << chosen.name;
}

enum class Tool { fix, timer, watch };

report::Report use(LateHost& host, Tool tool) {
    if (tool == Tool::timer) host.options.restart.horizon = 4500s;
    return tool == Tool::watch ? host.watch_for(15min) : host.run(commands::fix);
}

class ARescue : public ::testing::TestWithParam<Case> {};

TEST_P(ARescue, IsNeeded) {
    LateHost host{GetParam()};
    EXPECT_FALSE(host.has_finished_victim());
    EXPECT_EQ(host.boinc.tally().aborted, 1);
}

TEST_P(ARescue, ComesInTimeAndCostsLittle) {
    for (const Tool tool : {Tool::fix, Tool::timer, Tool::watch}) {
        SCOPED_TRACE(static_cast<int>(tool));
        LateHost host{GetParam()};
        const report::Report report = use(host, tool);
        EXPECT_FALSE(report.error) << report.error->what();
        EXPECT_TRUE(host.has_finished_victim());
        EXPECT_LE(host.greatest_loss(), 200s);
        EXPECT_EQ(host.boinc.tally().starts, 2);
        EXPECT_EQ(host.record_of("victim").cards, (std::vector<std::vector<int>>{{1}}));
        EXPECT_FALSE(host.has_suspended_task());
    }
}

TEST_P(ARescue, NeverBreaksTheUsersCap) {
    for (const Tool tool : {Tool::fix, Tool::timer, Tool::watch}) {
        SCOPED_TRACE(static_cast<int>(tool));
        LateHost host{GetParam()};
        host.options.policy.max_loss = 20s;
        host.options.policy.max_loss_is_set = true;
        use(host, tool);
        EXPECT_LE(host.greatest_loss(), 20s);
        EXPECT_FALSE(host.has_suspended_task());
    }
}

TEST_P(ARescue, IsNotMadeForATaskThatWillFinish) {
    Case healthy = GetParam();
    healthy.limit *= 5;
    for (const Tool tool : {Tool::fix, Tool::timer, Tool::watch}) {
        SCOPED_TRACE(static_cast<int>(tool));
        LateHost host{healthy};
        use(host, tool);
        EXPECT_TRUE(host.has_finished_victim());
        EXPECT_EQ(host.boinc.tally().starts, 1);
    }
}

INSTANTIATE_TEST_SUITE_P(Habits, ARescue, ::testing::ValuesIn(cases));

TEST(Rescue, IsWithheldWhereItWouldCostMoreThanTheAbort) {
    // Both started at once, and neither has saved anything.
    LateHost host{{.victim = CheckpointHabit::never(),
                   .neighbour = CheckpointHabit::never(),
                   .neighbours_start = 10s}};
    const report::Report report = host.run(commands::fix);
    ASSERT_TRUE(report.error);
    EXPECT_EQ(report.error->failure(), Failure::deferred);
    EXPECT_EQ(host.greatest_loss(), 0s);
}

TEST(Rescue, ThatComesTooLateIsNoSuccessAndIsToldOnce) {
    for (const Tool tool : {Tool::fix, Tool::timer}) {
        SCOPED_TRACE(static_cast<int>(tool));
        LateHost host{{}};
        // As on a machine that is short of memory.
        host.on_call = [&](std::string_view name, fake::Moment) {
            if (name == "check_restart") host.clock.advance(2min);
        };

        const report::Report report = use(host, tool);

        ASSERT_EQ(host.boinc.tally().aborted, 1);
        ASSERT_TRUE(report.error);
        EXPECT_EQ(report.error->failure(), Failure::unavailable);
        EXPECT_PRED2(contains, report.error->what(), "victim ran out of time");
        host.clock.advance(1min);
        EXPECT_FALSE(use(host, tool).error);
        const std::vector<Event> log = host.run(commands::log).events;
        const auto tells_of_it = [](const Event& event) {
            return event.code == "time-limit-exceeded";
        };
        EXPECT_EQ(std::ranges::count_if(log, tells_of_it), tool == Tool::timer ? 1 : 0);
    }
}

TEST(Rescue, SaysWhatIsAtStakeOnEachSide) {
    LateHost host{{.neighbour = CheckpointHabit::never()}};
    host.options.policy.max_loss_is_set = true;
    host.options.restart.wait = 0s;
    const report::Report report = host.run(commands::fix);
    ASSERT_TRUE(report.error);
    for (const char* part :
         {"would discard 249 s", "aborts would lose 2.8 h", "max-loss forbids"}) {
        EXPECT_TRUE(contains(report.error->what(), part)) << report.error->what();
    }
}

TEST(Rescue, HeedsTheCapOfEachTasksOwnProject) {
    for (const std::string& capped : {fake::project_url, std::string{"http://other.example/"}}) {
        LateHost host{{.neighbour = CheckpointHabit::never()}};
        host.options.policy.projects = {{.max_loss_is_set = true, .project = capped}};
        host.watch_for(15min);
        EXPECT_EQ(host.has_finished_victim(), capped != fake::project_url);
    }
}

// The victim has hours left, and its neighbour checkpoints every ten minutes.
TEST(Rescue, WaitsForACheapMomentWhileThereIsTime) {
    LateHost host{{.victim = CheckpointHabit::every(30s),
                   .neighbour = CheckpointHabit::every(600s),
                   .limit = 20'000s,
                   .need = 21'000s,
                   .neighbours_start = 9'200s}};
    host.watch_for(4h);
    EXPECT_TRUE(host.has_finished_victim());
    EXPECT_LE(host.greatest_loss(), 120s);
}

TEST(Rescue, IsNotMadeForAWaitingTaskAtAnyRunningTasksCost) {
    fake::Machine host;
    for (const char* name : {"first", "second"}) {
        fake::NewTask task = fake::task_of(name, 1h, 100h);
        task.job.checkpoints = CheckpointHabit::never();
        host.add(task);
    }
    host.boinc.start();
    host.clock.advance(10min);
    host.add(fake::task_of("at_risk", 100s, 130s, fake::sieve_on_gpu));
    host.clock.advance(10s);
    const report::Report report = host.run(commands::fix);
    ASSERT_TRUE(report.error);
    EXPECT_EQ(report.error->failure(), Failure::deferred);
    EXPECT_EQ(host.boinc.tally().discarded, 0s);
}

TEST(Rescue, PausesATaskAgainIfTheUserResumesIt) {
    fake::Machine host;
    host.options.policy = {.max_loss = 10s, .max_loss_is_set = true};
    fake::NewTask victim = fake::task_of("victim", 1100s, 1000s, fake::sieve_on_cpu);
    victim.job.checkpoints = CheckpointHabit::every(1s);
    fake::NewTask neighbour = fake::task_of("neighbour", 40'000s, 4e6s);
    neighbour.job.checkpoints = CheckpointHabit::every(600s);
    host.add(victim);
    host.add(neighbour);
    host.boinc.start();
    host.clock.advance(700s);
    bool was_paused = false;
    host.clock.after(350s, [&] {
        was_paused = host.boinc.host().projects.front().tasks.front().suspended;
        host.boinc.set_suspended(fake::id_of("victim"), false);
    });

    host.watch_for(20min);

    EXPECT_TRUE(was_paused);
    EXPECT_EQ(host.record_of("victim").end.value().exit_status, 0);
}

TEST(Rescue, ComesBeforeATasksCardUnlessThatTaskHasMoreToLose) {
    const auto exclude = [](LateHost& host, const std::string& app, CardId card) {
        host.boinc.settings.config = "<cc_config><options><use_all_gpus>1</use_all_gpus>" +
                                     boinc::rule_text({fake::project_url, app, card}) +
                                     "</options></cc_config>";
    };
    LateHost victim_must_move{{}};
    exclude(victim_must_move, "search", fake::slow_card);
    EXPECT_TRUE(victim_must_move.run(commands::fix).restarted);

    for (const bool is_old : {false, true}) {
        LateHost host{{.neighbours_start = is_old ? 10s : 10'000s}};
        exclude(host, "sieve", fake::fast_card);
        host.options.restart.wait = 0s;
        EXPECT_EQ(host.run(commands::fix).restarted, !is_old);
    }
}

TEST(Rescue, WaitsLongForAReplyAndSaysSoIfItCutsItOff) {
    for (const Seconds delay : {170s, 290s}) {
        LateHost host{{}};
        trials::SlowServer server;
        server.delay = delay;
        host.boinc.settings.servers[fake::project_url] = &server;
        host.boinc.update(fake::project_url);
        host.clock.advance(2s);

        const report::Report report = host.run(commands::fix);

        EXPECT_TRUE(host.has_finished_victim());
        EXPECT_EQ(host.boinc.tally().never_arrived > 0, delay > 170s);
        EXPECT_EQ(trials::has_finding(report, FindingCode::reply_cut_off), delay > 170s);
    }
}

TEST(Rescue, OfACpuTaskThatCannotBePausedDoesNotOutwaitItsLimit) {
    fake::Machine host;
    host.boinc.settings.leaves_apps_in_memory = true;
    host.add(fake::task_of("victim", 1100s, 1000s, fake::sieve_on_cpu));
    host.boinc.start();
    host.clock.advance(955s);
    trials::SlowServer server;
    server.delay = 60s;
    host.boinc.settings.servers[fake::project_url] = &server;
    host.boinc.update(fake::project_url);
    host.clock.advance(2s);

    EXPECT_TRUE(trials::has_finding(host.run(commands::fix), FindingCode::reply_cut_off));

    host.clock.advance(10min);
    EXPECT_EQ(host.record_of("victim").end.value().exit_status, 0);
}

}  // namespace
}  // namespace retime::rescue
