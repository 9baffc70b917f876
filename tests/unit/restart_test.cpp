// What a restart does about a scheduler's reply, a snooze and CPU tasks, on the fake client.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "fake/machine.hpp"
#include "trial.hpp"

namespace retime::restarting {
namespace {

using namespace std::chrono_literals;

struct HostAtRisk : fake::Machine {
    HostAtRisk() {
        for (const char* name : {"a", "b", "c", "d"}) add(fake::task_of(name, 100s, 130s));
        boinc.start();
        clock.advance(10s);
    }

    // Has `action` done just before the given call, counting from 0. Returns whether it was.
    bool fix_with_action_at(int call, const std::function<void()>& action) {
        bool has_acted = false;
        on_call = [&](std::string_view, fake::Moment moment) {
            if (moment != fake::Moment::before || call-- != 0 || boinc.tally().starts > 1) return;
            has_acted = boinc.answers();
            if (has_acted) action();
        };
        const report::Report report = run(commands::fix);
        EXPECT_FALSE(report.error) << report.error->what();
        EXPECT_TRUE(report.restarted);
        return has_acted;
    }
};

// The numbers of the calls before the stop, but for those with the given name.
std::vector<int> calls_before_the_stop(std::string_view except = {}) {
    HostAtRisk host;
    std::vector<std::string> names;
    host.on_call = [&](std::string_view name, fake::Moment moment) {
        if (moment == fake::Moment::before) names.emplace_back(name);
    };
    host.run(commands::fix);
    std::vector<int> calls;
    for (int call = 0; names.at(static_cast<std::size_t>(call)) != "stop"; ++call) {
        if (names[static_cast<std::size_t>(call)] != except) calls.push_back(call);
    }
    return calls;
}

TEST(Restart, NeverCutsOffASchedulersReply) {
    for (const int call : calls_before_the_stop()) {
        SCOPED_TRACE(call);
        HostAtRisk host;
        trials::SlowServer server;
        ASSERT_TRUE(host.fix_with_action_at(call, [&] {
            host.boinc.settings.servers[fake::project_url] = &server;
            host.boinc.update(fake::project_url);
        }));
        host.clock.advance(1min);
        EXPECT_EQ(host.boinc.tally().never_arrived, 0);
        EXPECT_TRUE(host.boinc.records().contains(fake::id_of("sent")));
    }
}

TEST(Restart, KeepsASnoozeFromAnyMoment) {
    for (const Activity activity : {Activity::gpu, Activity::tasks, Activity::network}) {
        // BOINC cannot read and set a mode in one step, so a snooze between the two is lost.
        for (const int call : calls_before_the_stop("set_mode")) {
            SCOPED_TRACE(fmt::format("activity {}, call {}", static_cast<int>(activity), call));
            HostAtRisk host;
            ASSERT_TRUE(host.fix_with_action_at(
                call, [&] { host.boinc.set_mode(activity, RunMode::never, 1h); }));
            EXPECT_EQ(host.boinc.mode(activity).current, RunMode::never);
            EXPECT_GT(host.boinc.mode(activity).remaining, 55min);
        }
    }
}

// A CPU task that is not paused makes the client sleep six seconds on its way out.
TEST(Restart, PausesACpuTaskThatHasCheckpointedEvenWhileItsSlotsFileIsRewritten) {
    for (const bool has_checkpointed : {true, false}) {
        fake::Machine host;
        const fake::NewTask on_cpu = fake::task_of("sieve", 9h, 90h, fake::sieve_on_cpu);
        host.add(has_checkpointed ? on_cpu : trials::never_saving(on_cpu));
        for (const char* name : {"a", "b"}) host.add(fake::task_of(name, 1000s, 1300s));
        host.boinc.start();
        host.clock.advance(122s);
        std::optional<RunMode> mode_at_the_stop;
        host.on_call = [&](std::string_view name, fake::Moment moment) {
            if (name == "check_edits") host.boinc.settings.is_rewriting_checkpoints = true;
            if (name != "stop" || moment != fake::Moment::before) return;
            host.boinc.settings.is_rewriting_checkpoints = false;
            mode_at_the_stop = host.boinc.mode(Activity::tasks).current;
        };

        EXPECT_TRUE(host.run(commands::fix).restarted);

        EXPECT_EQ(mode_at_the_stop.value() == RunMode::never, has_checkpointed);
    }
}

}  // namespace
}  // namespace retime::restarting
