// What the fake client does over hours, or with a server, which tests/contract has no time for.
#include <gtest/gtest.h>

#include "fake/client.hpp"
#include "fake/hosts.hpp"

namespace retime::fake {
namespace {

using namespace std::chrono_literals;

// Sends tasks of ten minutes, as many as are asked for.
struct SteadyServer : Server {
    Reply answer(const Request& request) override {
        ++requests;
        results += static_cast<int>(request.results.size());
        Reply reply{.delay = 10s};
        const auto wanted = request.work.find(Vendor::nvidia);
        for (Seconds time{}; wanted != request.work.end() && time < wanted->second; time += 10min) {
            reply.tasks.push_back(task_of("sent" + std::to_string(sent++), 10min, 100min));
        }
        if (wanted == request.work.end()) reply.backoff = 1h;
        return reply;
    }

    int requests = 0;
    int results = 0;
    int sent = 0;
};

struct FakeBoincTest : ::testing::Test {
    void add(const NewTask& task) { boinc.add_task(project_url, task); }
    const TaskRecord& record(const std::string& name) { return boinc.records().at(id_of(name)); }

    void start(Seconds then = 2s) {
        boinc.start();
        clock.advance(then);
    }

    Seconds restart() {
        const Seconds began = clock.monotonic();
        boinc.quit();
        clock.wait_until([&] { return !boinc.has_process(); }, 2min, 0.1s);
        const Seconds taken = clock.monotonic() - began;
        start();
        return taken;
    }

    void start_with_server() {
        boinc.settings.servers[project_url] = &server;
        start();
    }

    FakeClock clock;
    SteadyServer server;
    FakeBoinc boinc{clock, two_card_host()};
};

TEST_F(FakeBoincTest, TheSlowCardRunsOutOfTime) {
    add(task_of("a", 100s, 300s));
    add(task_of("b", 100s, 300s));
    start(1h);
    EXPECT_EQ(record("a").end->exit_status, 0);
    EXPECT_EQ(record("b").end->exit_status, exit_time_limit_exceeded);
    EXPECT_NEAR(record("b").end->elapsed.count(), 301, 1);
    EXPECT_NEAR(boinc.tally().idle.count(), 2 * 3600 - 401, 1);
}

TEST_F(FakeBoincTest, ALimitUnderTwoMinutesIsTwelveHours) {
    add(task_of("a", 1h, 119s));
    add(task_of("b", 1h, 120s));
    start();
    EXPECT_EQ(boinc.limit_in_force(id_of("a")), 12h);
    EXPECT_EQ(boinc.limit_in_force(id_of("b")), 120s);
}

TEST_F(FakeBoincTest, ALimitIsKeptUntilTheNextStart) {
    add(task_of("a", 1h, 2h));
    start();
    boinc.set_flops(project_url, search_on_gpu, server_flops * 2);
    boinc.set_mode(Activity::gpu, RunMode::never, 5s);
    clock.advance(10s);
    EXPECT_EQ(boinc.limit_in_force(id_of("a")), 2h);
    restart();
    EXPECT_EQ(boinc.limit_in_force(id_of("a")), 1h);
}

TEST_F(FakeBoincTest, EachCheckpointHabitLosesItsOwnShare) {
    const std::pair<CheckpointHabit, double> habits[] = {
        {CheckpointHabit::every(60s), 30},    {{25s, 60s}, 5},
        {CheckpointHabit::once(4s), 146},     {CheckpointHabit::never(), 150},
        {{60s, 60s, OnStop::loses_all}, 150}, {{60s, 60s, OnStop::loses_nothing}, 0}};
    boinc.settings.cpus = std::size(habits);
    int count = 0;
    for (const auto& [habit, loss] : habits) {
        NewTask task = task_of(std::to_string(count++), 1h, 2h, sieve_on_cpu);
        task.job.checkpoints = habit;
        add(task);
    }
    start(150s);
    restart();
    for (int i = 0; i < count; ++i) {
        EXPECT_NEAR(record(std::to_string(i)).discarded.count(), habits[i].second, 0.01) << i;
    }
}

TEST_F(FakeBoincTest, AQuitTakesAMinuteIfAnAppIsPausedInMemory) {
    add(task_of("a", 1h, 2h, sieve_on_cpu));
    start();
    EXPECT_NEAR(restart().count(), 6.5, 0.6);
    boinc.set_mode(Activity::tasks, RunMode::never, 1h);
    clock.advance(3s);
    EXPECT_NEAR(restart().count(), 60.5, 0.6);
    clock.advance(70s);  // past a checkpoint, so that it leaves memory
    boinc.set_mode(Activity::tasks, RunMode::never, 1h);
    clock.advance(3s);
    EXPECT_LT(restart(), 1.2s);
}

TEST_F(FakeBoincTest, AHigherPriorityWaitsForTheEndOfATimeSlice) {
    Host host = two_card_host();
    host.cards.pop_back();
    host.projects.push_back(host.projects.front());
    const std::string other = host.projects.back().url = "http://other.example/";
    FakeBoinc two{clock, host, {.priorities = {{other, 1}}}};
    two.add_task(project_url, task_of("a", 5h, 10h));
    two.start();
    clock.advance(1min);
    two.add_task(other, task_of("b", 5h, 10h));
    clock.advance(55min);
    EXPECT_FALSE(two.limit_in_force({other, "b"}));
    clock.advance(10min);
    EXPECT_TRUE(two.limit_in_force({other, "b"}));
}

TEST_F(FakeBoincTest, DcfJumpsUpAndFallsSlowly) {
    Host host = two_card_host();
    host.projects.front().uses_dcf = true;
    FakeBoinc old{clock, host};
    old.add_task(project_url, task_of("a", 100s, 1h));
    old.add_task(project_url, task_of("b", 100s, 1h));
    old.start();
    clock.advance(1h);
    EXPECT_NEAR(old.host().projects.front().dcf.value, 7, 0.01);
    old.add_task(project_url, task_of("c", 100s, 1h));
    clock.advance(1h);
    EXPECT_NEAR(old.host().projects.front().dcf.value, 6.4, 0.01);
    EXPECT_EQ(FakeClient{old}.read_files(true).host.projects.front().recent_jobs.size(), 3U);
}

TEST_F(FakeBoincTest, APowerCutLosesASaveThatWasNotSynced) {
    add(task_of("a", 1h, 2h));
    for (const bool syncs : {false, true}) {
        start(10s);
        boinc.set_suspended(id_of("a"), true);
        clock.advance(1s);
        if (syncs) FakeClient{boinc}.sync_state_file();
        boinc.reboot();
        EXPECT_EQ(boinc.host().projects.front().tasks.front().suspended, syncs);
    }
}

TEST_F(FakeBoincTest, AServerKeepsTheCardsBusyForDays) {
    start_with_server();
    clock.advance(3 * 24h);
    const Tally tally = boinc.tally();
    EXPECT_NEAR(tally.finished, 3 * 144 * (1 + 1 / slow_card_slowdown), 3);
    EXPECT_NEAR(server.results, tally.finished, 10);
    EXPECT_LT(tally.idle, tally.busy * 0.002);
}

TEST_F(FakeBoincTest, ASuspendedTaskBlocksWorkFetch) {
    add(task_of("a", 1h, 2h));
    start();
    boinc.set_suspended(id_of("a"), true);
    boinc.settings.servers[project_url] = &server;
    clock.advance(1h);
    EXPECT_EQ(server.sent, 0);
    boinc.set_suspended(id_of("a"), false);
    clock.advance(1min);
    EXPECT_GT(server.sent, 0);
}

TEST_F(FakeBoincTest, AQuitCutsOffARequest) {
    start_with_server();
    ASSERT_TRUE(boinc.is_calling_server());
    const int sent = server.sent;
    restart();
    EXPECT_EQ(boinc.tally().never_arrived, sent);
}

TEST_F(FakeBoincTest, ARequestHangsWhileTheNetworkIsSuspendedUntilTheUserUpdates) {
    start_with_server();
    boinc.set_mode(Activity::network, RunMode::never);
    clock.advance(1h);
    EXPECT_TRUE(boinc.is_calling_server());
    boinc.update(project_url);
    clock.advance(2s);
    EXPECT_FALSE(boinc.records().empty());
    clock.advance(5min);
    const int requests = server.requests;
    clock.advance(48h);
    EXPECT_EQ(server.requests, requests);
}

TEST_F(FakeBoincTest, TheClockInterruptsAtATimeOrACall) {
    clock.interrupt_after(5s);
    clock.sleep(1min);
    EXPECT_EQ(clock.monotonic(), 5s);
    clock.set_interrupted(false);
    clock.interrupt_at_call(2);
    FakeClient client{boinc};
    client.process();
    EXPECT_FALSE(clock.is_interrupted());
    client.process();
    EXPECT_TRUE(clock.is_interrupted());
}

}  // namespace
}  // namespace retime::fake
