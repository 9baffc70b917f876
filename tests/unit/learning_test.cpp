// Recording runs, what the planner makes of them, and when it wants a restart.
#include <gtest/gtest.h>

#include "hosts.hpp"
#include "retime/plan/decide.hpp"
#include "retime/plan/recording.hpp"

namespace retime::testing::learning_test {
namespace {

constexpr double close = 1e-3;

// Runs of tasks like the scene's own, which the server puts at 100 s.
void add_runs(Scene& scene, CardId card, int count, double seconds,
              TaskOutcome ending = TaskOutcome::succeeded) {
    Project& project = scene.project();
    for (int i = 0; i < count; ++i) {
        project.runs.push_back({.task = "run" + std::to_string(project.runs.size()),
                                .version = key_of(project.versions[0]),
                                .card = card,
                                .card_name = scene.host.cards[card.device_num].name,
                                .estimate = Seconds{100} * server_flops,
                                .elapsed = Seconds{seconds},
                                .has_checkpointed = true,
                                .outcome = ending});
    }
}

Scene with_equal_cards() {
    Scene scene;
    scene.speeds[slow] = scene.speeds[fast];
    return scene;
}

// The first task, as a watcher would see it now.
std::vector<TaskRun> observe(Scene& scene, int card, double elapsed, double fraction,
                             std::optional<double> process_age = {},
                             WallTime client_started = today) {
    scene.project().tasks[0].progress = Progress{0,
                                                 Seconds{elapsed},
                                                 Seconds{elapsed},
                                                 fraction,
                                                 Seconds{elapsed},
                                                 card,
                                                 Seconds{process_age.value_or(elapsed)}};
    return plan::record_runs(scene.project(), scene.host.cards, {}, client_started,
                             today + Seconds{elapsed});
}

TEST(Recording, FollowsATaskToItsEndWhereverThatIsTold) {
    const auto ending_after = [](auto tell, const std::map<TaskId, TaskEnd>& reported = {}) {
        Scene scene;
        observe(scene, 1, 50, 0.5);
        tell(scene.project());
        const auto run =
            plan::record_runs(scene.project(), scene.host.cards, reported, today, today).at(0);
        EXPECT_EQ(run.card, slow);
        return std::pair{run.outcome, run.elapsed.count()};
    };
    const auto report = [](Project& project) { project.tasks.clear(); };
    EXPECT_EQ(ending_after([](Project& project) {
                  project.tasks[0].finished = true, project.tasks[0].end = {197, Seconds{70}};
              }),
              std::pair(TaskOutcome::timed_out, 70.0));
    EXPECT_EQ(ending_after([](Project& project) {
                  project.recent_jobs = {{{}, {}, Seconds{80}, "task0"}};
              }),
              std::pair(TaskOutcome::succeeded, 80.0));
    EXPECT_EQ(ending_after(report, {{{"http://a/", "task0"}, {1, Seconds{60}}}}),
              std::pair(TaskOutcome::failed, 60.0));
    EXPECT_EQ(ending_after(report), std::pair(TaskOutcome::unknown, 50.0));
}

TEST(Recording, LeavesOutATaskThatChangedCardOrMayHave) {
    Scene moved;
    observe(moved, 1, 50, 0.1);
    EXPECT_FALSE(observe(moved, 0, 60, 0.2).at(0).card);
    EXPECT_FALSE(observe(moved, 1, 70, 0.3).at(0).card);
    EXPECT_TRUE(plan::group_runs(moved.project()).empty());

    Scene unseen;
    EXPECT_FALSE(observe(unseen, 1, 500, 0.5, 100).at(0).card);

    Scene restarted;
    observe(restarted, 1, 400, 0.4);
    EXPECT_EQ(observe(restarted, 1, 500, 0.5, 100).at(0).card, slow);
}

TEST(Learning, OneSlowRunIsBelievedAtOnce) {
    Scene scene = with_equal_cards();
    add_runs(scene, slow, 1, 700);
    EXPECT_EQ(scene.plan().risks.at(0).basis, Basis::observed);
    EXPECT_NEAR(scene.fix().limit(), 7000, close);
}

TEST(Learning, CardsThatDifferOnlyInFp64StopCausingRestarts) {
    Scene scene;
    scene.speeds = {{fast, measured(700, 350, 400)}, {slow, measured(700, 11, 400)}};
    add_runs(scene, slow, 2, 100);
    EXPECT_FALSE(scene.plan().risks.empty());
    add_runs(scene, slow, 6, 100);
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Learning, LimitsComeFromTheTailAndEstimatesFromTheMiddle) {
    Scene scene = with_equal_cards();
    scene.project().uses_dcf = false;
    for (const CardId card : {fast, slow}) {
        add_runs(scene, card, 19, 100);
        add_runs(scene, card, 1, 600);
    }
    EXPECT_NEAR(scene.fix().limit(), 6000, close);
    EXPECT_NEAR(scene.flops_share(), 100.0 / 125, close);
}

TEST(Learning, AServersErrorCarriesOverToCardsNotYetSeen) {
    Scene scene;
    add_runs(scene, fast, 8, 500);
    EXPECT_NEAR(scene.fix().limit(), 10 * 7 * 500, close);
}

TEST(Learning, IgnoresFailuresAndACardThatWasReplaced) {
    Scene scene = with_equal_cards();
    add_runs(scene, fast, 8, 900, TaskOutcome::failed);
    add_runs(scene, slow, 8, 900);
    scene.host.cards[1].name = "another";
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Learning, HungTasksDoNotMultiplyTheLimits) {
    Scene scene = with_equal_cards();
    add_runs(scene, slow, 1, 1e9, TaskOutcome::timed_out);
    EXPECT_NEAR(Scene{scene}.fix().limit(), 10 * 30 * 100, close);
    add_runs(scene, slow, 3, 100);
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Learning, ATaskThatMakesNoProgressIsNotRescuedForEver) {
    for (const bool on_gpu : {true, false}) {
        for (const double fraction : {0.0, 0.3}) {
            Scene scene = with_equal_cards();
            if (!on_gpu) scene.project().versions[0].resources = {{}, 0, 1, stored(server_flops)};
            WallTime client_started = today;
            int rescues = 0;
            int elapsed = 50;
            for (; elapsed < scene.limit() && elapsed < 1'000'000; elapsed += 50) {
                observe(scene, 1, elapsed, fraction, {}, client_started);
                if (!plan::is_due_now(scene.plan(), scene.host)) continue;
                ++rescues;
                scene.fix();
                client_started = today + Seconds{elapsed + 1};
            }
            EXPECT_LE(rescues, 2) << fraction;
            EXPECT_LT(elapsed, 20'000) << fraction;
        }
    }
}

TEST(LimitInForce, PutsATaskAtRiskAfterTheServerLowersFlops) {
    Scene scene = with_equal_cards();
    observe(scene, 1, 10, 0.005);
    scene.project().versions[0].resources.flops.value = server_flops * 0.01;
    observe(scene, 1, 200, 0.1);
    EXPECT_EQ(scene.plan().risks.at(0).limit, Seconds{1000});
    EXPECT_TRUE(plan::is_due_now(scene.plan(), scene.host));
    observe(scene, 1, 300, 0.15, {}, today + Seconds{250});
    EXPECT_FALSE(plan::is_due_now(scene.plan(), scene.host)) << "the restart was the cure";
}

TEST(LimitInForce, PutsATaskThatShowsNoProgressAtRiskToo) {
    for (const int card : {0, 1}) {
        Scene scene;  // the slow card needs 700 s of the 1,000
        observe(scene, card, 10, 0);
        scene.project().workunits[0].bound.value.value *= 100;
        observe(scene, card, 20, 0);
        EXPECT_EQ(scene.plan().has_work() && plan::is_due_within(scene.plan(), Seconds{3600}),
                  card == 1);
    }
}

TEST(LimitInForce, IsKeptAfterTheServerRaisesFlops) {
    Scene scene = with_equal_cards();
    observe(scene, 1, 10, 0);
    scene.project().versions[0].resources.flops.value = server_flops * 5;
    observe(scene, 1, 20, 0);
    EXPECT_NEAR(scene.fix().limit() / 5, 1000, close);
}

TEST(Timing, OnlyATaskThatIsExecutingAndAtRiskNeedsACloseWatch) {
    Scene scene;
    observe(scene, 1, 2, 0);
    EXPECT_EQ(plan::next_pass(scene.plan(), scene.host), plan::watch_interval);
    scene.project().tasks[0].progress->is_executing = true;
    EXPECT_EQ(plan::next_pass(scene.plan(), scene.host), Seconds{2});
    scene.fix().project().tasks[0].progress->limit_in_force.reset();  // as its restart would
    EXPECT_EQ(plan::next_pass(scene.plan(), scene.host), plan::watch_interval);
}

// The CPU app takes four times its estimate, and the GPU app is as the server says.
Scene with_a_slow_cpu_app() {
    Scene scene = with_equal_cards();
    constexpr Flops cpu{4 * giga};
    scene.project().versions.push_back({"cpu", 100, "", "linux", {{}, 0, 1, stored(cpu)}});
    scene.project().recent_jobs.assign(5, {Seconds{100} * cpu, cpu, Seconds{400}});
    add_task(scene.project(), 100, 1000, 1);
    add_runs(scene, fast, 8, 100);
    return scene;
}

TEST(Fitting, TheDcfSpoilsNoAppsEstimateToMendAnothers) {
    Scene scene = with_a_slow_cpu_app();
    EXPECT_TRUE(has_finding(scene.plan().findings, FindingCode::dcf_cannot_fit_all));
    EXPECT_TRUE(scene.plan().changes.empty());

    scene.project().dcf.value = 8;
    EXPECT_EQ(scene.fix().project().dcf.value, 2) << "the CPU app is now as far off the other way";
    EXPECT_NEAR(scene.flops_share(), 2, close);
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Fitting, FlopsThatLastsMakesUpTheDifference) {
    Scene scene = with_a_slow_cpu_app();
    scene.project().has_app_info = true;
    EXPECT_EQ(scene.fix().project().dcf.value, 4);
    EXPECT_NEAR(scene.flops_share(), 4, close);
    EXPECT_NEAR(scene.limit() / 4, 1000, close) << "the limit is kept";
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Fitting, LeavesOutJobsOfVersionsThatHaveGone) {
    Scene scene = with_equal_cards();
    scene.project().recent_jobs.assign(
        50, {Seconds{100} * Flops{4 * giga}, Flops{4 * giga}, Seconds{100}});
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Fitting, TheJobLogsTailRaisesLimits) {
    Scene scene = with_equal_cards();
    scene.project().recent_jobs.assign(7,
                                       {Seconds{100} * server_flops, server_flops, Seconds{100}});
    scene.project().recent_jobs.push_back(
        {Seconds{100} * server_flops, server_flops, Seconds{700}});
    EXPECT_NEAR(scene.fix().limit(), 7000, close);
}

TEST(Timing, AWaitingTaskCanFailNoSoonerThanItsLimit) {
    Scene scene;
    add_runs(scene, fast, 1, 100);
    EXPECT_NEAR(plan::next_fix_within(scene.plan()).value().count(), 1000 * 2.0 / 3, close);
    EXPECT_FALSE(plan::is_due_within(scene.plan(), Seconds{600}));
    EXPECT_TRUE(plan::is_due_within(scene.plan(), Seconds{700}));
    EXPECT_FALSE(plan::is_due_now(scene.plan(), scene.host));
}

TEST(Timing, ARunningTaskIsJudgedByItsProgress) {
    Scene scene;
    observe(scene, 1, 70, 0.1);
    EXPECT_FALSE(scene.plan().risks.empty());
    EXPECT_FALSE(plan::next_fix_within(scene.plan())) << "it needs 700 s of its 1000";
    observe(scene, 1, 140, 0.11);
    EXPECT_TRUE(plan::is_due_now(scene.plan(), scene.host));
}

TEST(Timing, TasksThatNeverCheckpointMayStartIfTheyShouldFinishAndTheirProgressWouldTell) {
    const auto is_due = [](double headroom, int runs, double fraction_done) {
        Scene scene;
        scene.project().workunits[0].bound.value = Seconds{700 * headroom} * server_flops;
        add_runs(scene, fast, 1, 100);
        add_runs(scene, slow, runs, 700);
        for (TaskRun& run : scene.project().runs) {
            run.has_checkpointed = false;
            run.fraction_done = fraction_done;
        }
        EXPECT_EQ(plan::next_fix_within(scene.plan()), Seconds{}) << "if nobody watches";
        return plan::is_due_now(scene.plan(), scene.host);
    };
    EXPECT_FALSE(is_due(2.5, 0, 0.9));
    EXPECT_TRUE(is_due(2.5, 0, 0));
    EXPECT_TRUE(is_due(1.5, 0, 0.9));
    EXPECT_FALSE(is_due(1.5, 8, 0.9));
    EXPECT_TRUE(is_due(1.2, 8, 0.9));
}

TEST(Timing, TasksThatNeverCheckpointAreFixedJustBeforeTheyStart) {
    Scene scene;
    add_runs(scene, fast, 1, 100);
    scene.project().runs[0].has_checkpointed = false;
    for (int i = 0; i < 10; ++i) add_task(scene.project(), 100, 1000);
    Project& project = scene.project();
    for (std::size_t i = 0; i < 10; ++i) project.workunits[i].bound.value.value *= 7;
    EXPECT_FALSE(plan::is_due_now(scene.plan(), scene.host));
    for (std::size_t i = 0; i < 7; ++i) project.tasks[i].finished = true;
    EXPECT_TRUE(plan::is_due_now(scene.plan(), scene.host));
    project.runs.clear();
    EXPECT_FALSE(plan::is_due_now(scene.plan(), scene.host)) << "nothing is known of the app yet";
}

}  // namespace
}  // namespace retime::testing::learning_test
