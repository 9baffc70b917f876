#include <gtest/gtest.h>

#include "hosts.hpp"
#include "retime/plan/decide.hpp"
#include "retime/plan/limits.hpp"
#include "retime/plan/resume_order.hpp"

namespace retime::testing::planner_test {
namespace {

constexpr double close = 1e-6;
constexpr double mean_of_both = (1 + 1.0 / 7) / 2;

TEST(Bound, GivesTheSlowestCardItsHeadroom) {
    Scene scene;
    const Plan plan = scene.plan();
    ASSERT_EQ(plan.risks.size(), 1U);
    EXPECT_EQ(plan.risks[0].card, slow);
    EXPECT_NEAR(plan.apps.at(0).cards.at(fast).headroom, 10, close);
    EXPECT_NEAR(plan.apps.at(0).cards.at(slow).headroom, 10.0 / 7, close);
    EXPECT_NEAR(scene.fix().limit(), 7000, close);
    EXPECT_NEAR(scene.flops_share(), mean_of_both, close);
}

TEST(Bound, IsATargetAndNeverLowered) {
    Scene scene;
    add_task(scene.project(), 100, 5000);
    add_task(scene.project(), 100, 9000);
    EXPECT_EQ(scene.plan().risks.size(), 1U);
    EXPECT_NEAR(scene.fix().limit(1), 7000, close);
    EXPECT_EQ(scene.limit(2), 9000);
}

TEST(Bound, FollowsTheWorstRatioAndFlopsTheTypicalOne) {
    Scene scene;
    scene.speeds = {{fast, measured(800, 400, 400)}, {slow, measured(400, 20, 100)}};
    EXPECT_NEAR(scene.fix().limit(), 20 * 1000, close);
    EXPECT_NEAR(scene.flops_share(), (1 + 1.0 / 4) / 2, close);
}

TEST(Bound, AllowsForTheFastestCardBeingSlowInFp64) {
    Scene scene;
    scene.speeds = {{fast, measured(800, 25, 400)}, {slow, measured(700, 350, 400)}};
    EXPECT_TRUE(scene.plan().risks.empty()) << "the server's figure is most likely that card's";
    EXPECT_NEAR(scene.fix().limit(), 14 * 1000, close);
}

TEST(Bound, HasAFurtherMarginOnNominalSpeeds) {
    Scene scene;
    for (const Card& card : scene.host.cards) scene.speeds[card.id] = nominal_speed(card, "");
    EXPECT_NEAR(Scene{scene}.fix().limit(), 2 * 3 * 1000, close);

    scene.host.cards[1] = {slow, "fast", scene.host.cards[0].peak};
    scene.speeds[slow] = scene.speeds[fast];
    EXPECT_TRUE(scene.plan().changes.empty()) << "two of one model are known to be equal";
}

TEST(Bound, IsNotLoweredByADoubtfulMeasurement) {
    Scene scene;
    scene.speeds = {{fast, measured(320, 10, 10)}, {slow, measured(300, 10, 10)}};
    scene.speeds[fast].doubtful = true;
    EXPECT_NEAR(scene.fix().limit(), 2 * 3 * 1000, close);
}

TEST(Bound, IgnoresFinishedAndCpuTasks) {
    Scene scene;
    scene.project().tasks[0].finished = true;
    scene.project().versions.push_back({"app", 100, "", "linux", {{}, 0, 1, stored(server_flops)}});
    scene.project().dcf.value = 5;
    add_task(scene.project(), 100, 150, 1);
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Cliff, AShortLimitIsTwelveHours) {
    EXPECT_EQ(plan::effective_limit(Ops{119.9}, Flops{1}), Seconds{43200});
    EXPECT_EQ(plan::effective_limit(Ops{120}, Flops{1}), Seconds{120});
}

TEST(Cliff, IsLeftAloneWhileTheNewFlopsStaysBelowIt) {
    Scene scene;
    add_task(scene.project(), 5, 50);
    EXPECT_EQ(scene.fix().limit(1), 50);
}

TEST(Cliff, IsJumpedWhenTheNewFlopsWouldCrossIt) {
    Scene scene;
    add_task(scene.project(), 10, 100);
    EXPECT_NEAR(scene.fix().limit(1), 43200, close);
}

TEST(Cards, AnExclusionNarrowsThem) {
    Scene only_fast;
    only_fast.project().exclusions = {{{}, 1, ""}};
    EXPECT_TRUE(only_fast.plan().changes.empty());

    Scene only_slow;
    only_slow.project().exclusions = {{Vendor::nvidia, 0, "app"}};
    EXPECT_NEAR(only_slow.fix().limit(), 7000, close);
    EXPECT_NEAR(only_slow.flops_share(), 1.0 / 7, close);

    Scene unaffected;
    unaffected.project().exclusions = {{Vendor::amd, 1, ""}, {{}, 1, "another"}};
    EXPECT_NEAR(unaffected.fix().limit(), 7000, close);
}

TEST(Cards, OnlyThoseInUseCount) {
    for (std::size_t idle : {0U, 1U}) {
        Scene scene;
        scene.host.cards[idle].use = CardUse::lesser;
        scene.host.cards[1].peak = Flops{100 * giga};
        EXPECT_TRUE(scene.plan().changes.empty());
    }
}

TEST(Cards, AnOpenClAppGetsOnlyThoseWithOpenCl) {
    Scene scene;
    scene.project().versions[0].plan_class = "opencl_nvidia";
    scene.host.cards[0].has_opencl = true;
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Cards, SharesAndCountsChangeNothingWhileTheTaskCanRun) {
    for (const double gpus : {0.25, 2.0}) {
        Scene scene;
        scene.project().versions[0].resources.gpus = gpus;
        EXPECT_NEAR(scene.fix().limit(), 7000, close);
    }
}

TEST(Cards, ATaskThatCannotStartIsReportedAndLeftAlone) {
    Scene wide;
    wide.project().versions[0].resources.gpus = 3;
    EXPECT_TRUE(has_finding(wide.plan().findings, FindingCode::needs_more_cards));
    EXPECT_TRUE(wide.plan().changes.empty());

    Scene without_cards;
    without_cards.project().exclusions = {{}};
    EXPECT_TRUE(has_finding(without_cards.plan().findings, FindingCode::app_has_no_card));
    EXPECT_TRUE(without_cards.plan().changes.empty());
}

TEST(WrongPeak, IsAllowedForWhereTheServerInheritedIt) {
    Scene scene;
    scene.host.cards = {{fast, "fast", Flops{1000 * giga}, CardUse::used, true}};
    scene.speeds = {{fast, given(10)}};
    EXPECT_TRUE(has_finding(scene.plan().findings, FindingCode::peak_flops_wrong));
    EXPECT_NEAR(scene.fix().limit(), 100 * 1000, close);
    EXPECT_NEAR(scene.flops_share(), 0.01, close);
}

TEST(WrongPeak, IsOnlyReportedOnceTheServerHasLearntBetter) {
    Scene scene;
    scene.host.cards = {{fast, "Vega 8", Flops{39000 * 1100 * giga}, CardUse::used, true}};
    scene.speeds = {{fast, given(1100)}};
    EXPECT_TRUE(has_finding(scene.plan().findings, FindingCode::peak_flops_wrong));
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(Flops, DoesNotCompound) {
    Scene scene;
    scene.fix().speeds[slow] = given(350);
    EXPECT_NEAR(scene.fix().flops_share(), 0.75, close);
    EXPECT_NEAR(scene.limit() / 0.75, 7000 / mean_of_both, 1e-3) << "the limit in force is kept";
}

TEST(Flops, IsEditedInTheWorkunitThatHasItsOwn) {
    Scene scene;
    auto& own = scene.project().workunits[0].own_resources;
    own = Resources{Vendor::nvidia, 1, 1, stored(server_flops * 0.5)};
    EXPECT_NEAR(scene.fix().limit(), 7000, close);
    EXPECT_NEAR(own->flops.value / server_flops, 0.5 * mean_of_both, close);
    EXPECT_EQ(scene.flops_share(), 1);
}

TEST(Flops, OnTheAnonymousPlatformLaterTasksAreSizedForOurs) {
    Scene scene;
    scene.project().has_app_info = true;
    EXPECT_TRUE(scene.plan().changes.front().in_app_info);
    add_task(scene.fix().project(), 100, 1000);
    EXPECT_NEAR(scene.fix().limit(1) / mean_of_both, 10 * 400, 1e-3);
}

TEST(Dcf, IsOneWithoutALogAndUntouchedWhereUnused) {
    Scene scene;
    scene.project().dcf.value = 6;
    EXPECT_TRUE(scene.plan().estimates_off);
    EXPECT_EQ(Scene{scene}.fix().project().dcf.value, 1);
    scene.project().uses_dcf = false;
    EXPECT_FALSE(scene.plan().estimates_off);
    EXPECT_EQ(scene.fix().project().dcf.value, 6);
}

TEST(Dcf, MakesTheWholeQueuesEstimateRight) {
    // The fast card finishes seven jobs to the slow card's one, and all take twice their estimate.
    Scene scene;
    auto& jobs = scene.project().recent_jobs;
    jobs.assign(7, {Seconds{100} * server_flops, server_flops, Seconds{200}});
    jobs.push_back({Seconds{100} * server_flops, server_flops, Seconds{1400}});
    EXPECT_EQ(scene.fix().project().dcf.value, 3.5);
    EXPECT_EQ(scene.flops_share(), 1) << "which the next reply would put back";

    jobs.back().elapsed = Seconds{1e9};
    EXPECT_LT(scene.fix().project().dcf.value, 80) << "or the client would stop fetching work";
}

TEST(Progress, PutsEvenACpuTaskAtRisk) {
    Scene scene;
    scene.project().versions[0].resources = {{}, 0, 1, stored(server_flops)};
    scene.project().tasks[0].progress =
        Progress{.elapsed = Seconds{500}, .fraction_done = 0.25, .fraction_done_at = Seconds{500}};
    EXPECT_EQ(scene.plan().risks.at(0).basis, Basis::progress);
    EXPECT_NEAR(scene.fix().limit(), 10 * 2000, close);
}

TEST(Progress, ASilentTaskSurvivesARestartLongBeforeItCausesOne) {
    Scene scene;
    scene.speeds[slow] = scene.speeds[fast];
    scene.project().tasks[0].progress = Progress{.elapsed = Seconds{700}};
    EXPECT_FALSE(plan::justifies_restart(scene.plan(), {}, today));
    EXPECT_NEAR(Scene{scene}.fix().limit(), 4 * 700, close);
    scene.project().tasks[0].progress->elapsed = Seconds{900};
    EXPECT_TRUE(plan::justifies_restart(scene.plan(), {}, today));
}

TEST(Progress, ATasksPresentCardCountsWhateverTheConfigurationSays) {
    Scene scene;
    scene.host.cards[1].use = CardUse::ignored;
    scene.project().tasks[0].progress = Progress{.card = 1};
    EXPECT_NEAR(scene.fix().limit(), 7000, close);
}

TEST(Restart, ForAnyPurposeKeepsATaskThatHasOutlivedItsLimit) {
    Scene scene;
    std::vector<Change> changes;
    scene.project().tasks[0].progress = Progress{.elapsed = Seconds{900}};
    plan::keep_started_tasks_alive(scene.host, {}, changes);
    EXPECT_TRUE(changes.empty());
    scene.project().tasks[0].progress->elapsed = Seconds{2000};
    plan::keep_started_tasks_alive(scene.host, {}, changes);
    scene.apply({changes});
    EXPECT_NEAR(scene.limit(), 4 * 2000, close);
}

TEST(Restart, ForEstimatesAloneComesOnceADay) {
    Scene scene;
    scene.fix().project().dcf.value = 6;
    EXPECT_TRUE(plan::justifies_restart(scene.plan(), today - std::chrono::hours{25}, today));
    EXPECT_FALSE(plan::justifies_restart(scene.plan(), today - std::chrono::hours{23}, today));
    add_task(scene.project(), 100, 300);
    EXPECT_TRUE(plan::justifies_restart(scene.plan(), today, today));
}

TEST(Undo, GoesBackThroughSeveralRuns) {
    Scene scene;
    scene.fix().speeds[slow] = given(10);
    scene.apply(plan::make_undo_plan(scene.fix().host, scene.edit_history));
    EXPECT_EQ(values_of(scene.host.projects), values_of(Scene{}.host.projects));
}

TEST(Undo, KeepsABoundThatAStartedTaskLivesOn) {
    Scene scene;
    scene.fix().project().tasks[0].progress = Progress{.elapsed = Seconds{1500}};
    const Plan undo = plan::make_undo_plan(scene.host, scene.edit_history);
    scene.apply(undo);
    EXPECT_TRUE(has_finding(undo.findings, FindingCode::limit_kept));
    EXPECT_NEAR(scene.limit(), 7000, close);
    EXPECT_EQ(scene.flops_share(), 1);
}

TEST(ResumeOrder, HidesAnEarlierCardOnlyIfTheTaskCouldLandThere) {
    const auto assignment = [](double gpus, int card) {
        return GpuAssignment{{"http://a/", "task0"}, "app", Vendor::nvidia, gpus, {card}};
    };
    const auto excluded_gpus = [](const Scene& scene, std::vector<GpuAssignment> assignments) {
        return plan::plan_resume_order(scene.host, std::move(assignments)).back().excluded_gpus;
    };
    Scene scene;
    EXPECT_EQ(excluded_gpus(scene, {assignment(1, 1), assignment(1, 0)}), std::vector<CardId>{});
    EXPECT_EQ(excluded_gpus(scene, {assignment(1, 1), assignment(0.5, 0)}), std::vector<CardId>{});
    EXPECT_EQ(excluded_gpus(scene, {assignment(0.5, 1), assignment(0.5, 0)}), std::vector{fast});
    EXPECT_EQ(excluded_gpus(scene, {assignment(1, 1)}), std::vector{fast});
    scene.project().exclusions = {{{}, 0, ""}};
    EXPECT_EQ(excluded_gpus(scene, {assignment(1, 1)}), std::vector<CardId>{});
    EXPECT_FALSE(plan::can_return(scene.host, assignment(1, 0), {}));
    EXPECT_TRUE(plan::can_return(scene.host, assignment(0.5, 1), {assignment(0.5, 1)}));
    EXPECT_FALSE(plan::can_return(scene.host, assignment(1, 1), {assignment(1, 1)}));
}

}  // namespace
}  // namespace retime::testing::planner_test
