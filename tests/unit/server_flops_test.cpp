// What the server's `flops` is taken to describe, and what is left alone because of it.
#include <gtest/gtest.h>

#include <cmath>

#include "hosts.hpp"

namespace retime::testing::server_flops_test {
namespace {

constexpr Ops work{7e14};  // 7,000 s under the server's flops
constexpr double close = 1;

// Cards 7 to 1, and four tasks that are allowed `bound` times their estimate.
Scene scene_with(double bound = 10) {
    Scene scene;
    scene.project().uses_dcf = false;
    scene.project().tasks.clear();
    scene.project().workunits.clear();
    for (int i = 0; i < 4; ++i) add_task(scene.project(), 7000, 7000 * bound);
    return scene;
}

Scene with_slow_best_card() {
    Scene scene = scene_with();
    scene.host.cards[0].best = false;
    scene.host.cards[1].best = true;
    return scene;
}

void log_jobs(Scene& scene, std::size_t count, double seconds, Flops under = server_flops,
              Ops size = work) {
    const WallTime finished = today + Seconds{scene.edit_history.edits().empty() ? -1 : 1};
    auto& jobs = scene.project().recent_jobs;
    jobs.insert(jobs.end(), count, {size, under, Seconds{seconds}, "job", finished});
}

// While the slow card does one task, the fast one does seven.
void log_both_cards(Scene& scene, std::size_t rounds, double fast_time,
                    Flops under = server_flops) {
    log_jobs(scene, 7 * rounds, fast_time, under);
    log_jobs(scene, rounds, 7 * fast_time, under);
}

Flops& flops_of(Scene& scene) {
    return scene.project().versions[0].resources.flops.value;
}

// What the client shows for a task.
double estimate(Scene& scene, std::size_t workunit = 0) {
    return (scene.project().workunits[workunit].estimate / flops_of(scene)).count() *
           scene.project().dcf.value;
}

FlopsBasis basis(const Scene& scene) {
    return scene.plan().apps.at(0).flops_basis.value();
}

double headroom(const Scene& scene, CardId card) {
    return scene.plan().apps.at(0).cards.at(card).headroom;
}

void expect_left_alone(const Scene& scene) {
    const Plan plan = scene.plan();
    EXPECT_TRUE(plan.risks.empty());
    EXPECT_FALSE(plan.estimates_off);
    for (const Change& change : plan.changes) EXPECT_EQ(change.id.field, Field::bound);
}

TEST(LearntFlops, IsTheMeanOfTheCards) {
    Scene scene = scene_with(18);
    flops_of(scene) = Flops{1.03e11};
    log_both_cards(scene, 10, 4000, flops_of(scene));
    EXPECT_EQ(basis(scene), FlopsBasis::host_average);
    EXPECT_NEAR(headroom(scene, slow), 4.37, 0.01);
    expect_left_alone(scene);
    EXPECT_NEAR(scene.fix().limit() / 1.03, 10 * 28'000, close);
}

TEST(LearntFlops, StillLeavesTheSlowCardAtRiskUnderATightBound) {
    Scene scene = scene_with(10);
    log_both_cards(scene, 10, 4000);
    EXPECT_NEAR(scene.plan().risks.at(0).expected.count(), 28'000, close);
    EXPECT_EQ(scene.fix().flops_share(), 1);
}

TEST(LearntFlops, IsNotSwayedByOneTaskThatEndedAtOnce) {
    const auto slow_cards_headroom = [](double last_time) {
        Scene scene = scene_with(5);
        log_jobs(scene, 79, 7000);
        log_jobs(scene, 1, last_time);
        return headroom(scene, slow);
    };
    EXPECT_NEAR(slow_cards_headroom(20), slow_cards_headroom(7000), 0.02);
    EXPECT_LT(slow_cards_headroom(20), 1);
}

TEST(LearntFlops, NeedsNoMarginForNominalSpeedsThatTheLogBearsOut) {
    Scene scene = scene_with(18);
    scene.host.cards[1].peak = scene.host.cards[0].peak * (1.0 / 7);
    for (const Card& card : scene.host.cards) scene.speeds[card.id] = nominal_speed(card, "");
    log_both_cards(scene, 10, 4000);
    expect_left_alone(scene);
}

TEST(LearntFlops, OfAHostWhoseFastCardIsExcludedIsTheSlowCards) {
    for (const auto& [jobs, under] : {std::pair{40U, 1e11}, {11U, 7e11}}) {
        Scene scene = scene_with();
        scene.project().exclusions = {{{}, 0, ""}};
        log_jobs(scene, jobs, 7000, Flops{under});
        EXPECT_EQ(basis(scene), FlopsBasis::host_average);
        EXPECT_NEAR(headroom(scene, slow), 10, 1e-6);
        expect_left_alone(scene);
        EXPECT_NEAR(estimate(scene.fix()), 7000, close);
        EXPECT_NEAR(scene.limit(), 10 * 49'000, close) << "the log may be from before the rule";
    }
}

TEST(LearntFlops, IsKnownByJobsThatRanUnderAnEarlierFigure) {
    for (const double earlier : {2e12, 1.75e11, 4e9}) {
        Scene scene = scene_with();
        log_both_cards(scene, 2, 4000, Flops{earlier});
        EXPECT_EQ(basis(scene), FlopsBasis::host_average);
        EXPECT_NEAR(estimate(scene.fix()), 7000, close);
    }
}

TEST(LearntFlops, KeepsItsEarlyJobsFromAVersionWhoseFigureIsNearTheirs) {
    Scene scene = scene_with();
    scene.project().versions.push_back(
        {"other", 100, "cuda", "linux", {Vendor::nvidia, 1, 1, stored(Flops{1.5e12})}});
    add_task(scene.project(), 500, 25 * 500, 1);
    log_both_cards(scene, 2, 4000, Flops{2e12});
    EXPECT_EQ(basis(scene), FlopsBasis::host_average);
    EXPECT_EQ(scene.plan().apps.at(1).tasks_at_risk, 0U);
}

TEST(LearntFlops, GoesByAgreementAndNeedsElevenResults) {
    Scene few = scene_with();
    log_both_cards(few, 1, 4000);
    EXPECT_EQ(basis(few), FlopsBasis::best_card);

    Scene late = scene_with();
    log_both_cards(late, 10, 7000);
    EXPECT_EQ(basis(late), FlopsBasis::not_learnt);
    EXPECT_NEAR(estimate(late.fix()), 12'250, close);
}

TEST(LearntFlops, IsTheFastCardsIfTheSlowOneHasFinishedNothing) {
    Scene scene = scene_with(18);
    log_jobs(scene, 80, 7000);
    EXPECT_NEAR(scene.plan().risks.at(0).expected.count(), 49'000, close);
    EXPECT_EQ(scene.fix().flops_share(), 1);
}

TEST(LearntFlops, OwesNothingToAWrongPeak) {
    Scene scene = scene_with();
    scene.host.cards = {{fast, "fast", Flops{7000 * giga}, CardUse::used, true}};
    EXPECT_FALSE(scene.plan().risks.empty());
    log_jobs(scene, 11, 7000);
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(LearntFlops, IsTheFirstCardsUnderMaxConcurrent) {
    Scene scene = scene_with(25);
    scene.project().max_concurrent = 1;
    log_jobs(scene, 40, 7000);
    expect_left_alone(scene);
    EXPECT_NEAR(scene.plan().apps.at(0).work_left.count(), 4 * 7000, close);
}

TEST(PeakFlops, DescribesTheBestCardEvenIfThatIsTheSlowOne) {
    Scene scene = with_slow_best_card();
    EXPECT_EQ(basis(scene), FlopsBasis::best_card);
    EXPECT_TRUE(scene.plan().risks.empty());
    EXPECT_NEAR(headroom(scene, slow), 10, 1e-6);
    EXPECT_NEAR(estimate(scene.fix()), 1750, close);
    EXPECT_NEAR(scene.limit() / 4, 10 * 49'000, close) << "for the slower reading";
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(PeakFlops, IsNotThrownByAFewJobsFromOneCard) {
    for (const double seconds : {7000, 49'000}) {
        Scene scene = scene_with();
        log_jobs(scene, 3, seconds);
        EXPECT_NEAR(scene.plan().risks.at(0).expected.count(), 49'000, close);
        EXPECT_NEAR(estimate(scene.fix()), 12'250, close);
    }
}

TEST(BlindFlops, IsKnownAfterANewBenchmarkAndUnderAppConfig) {
    const auto basis_with = [](double cpu_speed, double gpus, double cpus) {
        Scene scene = scene_with();
        scene.host.cpu_speed = Flops{cpu_speed};
        scene.project().versions[0].resources.gpus = gpus;
        scene.project().versions[0].resources.cpus = cpus;
        return basis(scene);
    };
    EXPECT_EQ(basis_with(1e11 / 10.2, 1, 0.2), FlopsBasis::no_card);
    EXPECT_EQ(basis_with(1e11 / 10.2 * 1.05, 1, 0.2), FlopsBasis::no_card);
    EXPECT_EQ(basis_with(1e11 / 10.2, 0.25, 1), FlopsBasis::no_card);
    EXPECT_EQ(basis_with(1e11 / 6, 0.5, 1), FlopsBasis::no_card);
    EXPECT_EQ(basis_with(1e11 / 25, 1, 0.2), FlopsBasis::best_card);
}

TEST(BlindFlops, StaysUntilRealTasksShowBetterAndAlarmsOnlyForAWeakCard) {
    Scene scene = scene_with();
    scene.host.cpu_speed = server_flops * (1.0 / 11);
    EXPECT_FALSE(scene.plan().risks.empty());

    scene.speeds = {{fast, given(70'000)}, {slow, given(10'000)}};
    expect_left_alone(scene);
    EXPECT_NEAR(Scene{scene}.fix().limit(), 10 * 49'000, close);

    log_both_cards(scene, 2, 400);
    EXPECT_TRUE(scene.plan().risks.empty());
    EXPECT_NEAR(estimate(scene.fix()), 700, close);
}

TEST(FlopsThatIsNotLearnt, GivesWayToTheLogEitherWay) {
    Scene slower = scene_with();
    log_both_cards(slower, 5, 20'000);
    EXPECT_EQ(basis(slower), FlopsBasis::not_learnt);
    EXPECT_NEAR(slower.plan().risks.at(0).expected.count(), 140'000, close);

    Scene faster = scene_with();
    log_both_cards(faster, 5, 1000);
    EXPECT_TRUE(faster.plan().risks.empty());
    EXPECT_NEAR(estimate(faster.fix()), 1750, close);
}

TEST(FlopsThatIsNotLearnt, StaysCorrectedWhenTheLogIsAllUnderOurFigure) {
    Scene scene = scene_with();
    log_both_cards(scene, 2, 400);
    scene.fix().project().recent_jobs.clear();
    log_both_cards(scene, 2, 400, flops_of(scene));
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(AnonymousPlatform, IsLeftAloneOnceTheServerScalesItsTasks) {
    // Under app_info.xml's figure the first tasks took five times their estimate.
    Scene scene = scene_with(18);
    scene.project().has_app_info = true;
    log_jobs(scene, 14, 4000, server_flops, Ops{work.value / 5});
    log_jobs(scene, 2, 28'000, server_flops, Ops{work.value / 5});
    EXPECT_EQ(basis(scene), FlopsBasis::host_average);
    expect_left_alone(scene);

    log_both_cards(scene, 10, 4000);
    EXPECT_NEAR(headroom(scene, slow), 4.5, 0.01);
    expect_left_alone(scene);
}

TEST(AnonymousPlatform, IsCorrectedUntilThen) {
    Scene scene = scene_with();
    scene.project().has_app_info = true;
    log_both_cards(scene, 2, 20'000);
    EXPECT_TRUE(scene.plan().estimates_off);
    EXPECT_NEAR(estimate(scene.fix()), 35'000, close);
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(WrongEstimates, AreNoCauseForAlarmIfTheNextReplyWouldUndoTheCure) {
    const auto is_reported = [](auto change) {
        Scene scene = with_slow_best_card();
        change(scene);
        const Plan plan = scene.plan();
        EXPECT_EQ(has_finding(plan.findings, FindingCode::estimate_off), plan.estimates_off);
        return plan.estimates_off;
    };
    EXPECT_FALSE(is_reported([](Scene&) {}));
    EXPECT_FALSE(is_reported([](Scene& scene) { scene.host.client_version = {8, 2, 9}; }));
    EXPECT_TRUE(is_reported([](Scene& scene) { scene.host.client_version = {8, 2, 8}; }));
    EXPECT_TRUE(is_reported([](Scene& scene) { scene.project().has_app_info = true; }));
    EXPECT_TRUE(is_reported([](Scene& scene) { scene.project().no_new_tasks = true; }));
    EXPECT_FALSE(is_reported(
        [](Scene& scene) { scene.project().no_new_tasks = scene.project().suspended = true; }));
}

TEST(WrongEstimates, AreWorthARestartIfTheQueueIsDaysTooLong) {
    Scene scene = scene_with(1000);
    log_both_cards(scene, 2, 20'000);
    EXPECT_FALSE(scene.plan().estimates_off) << "it is too long by 16 h";
    for (int i = 0; i < 4; ++i) add_task(scene.project(), 7000, 7e6);
    EXPECT_TRUE(scene.plan().estimates_off);
}

TEST(WrongEstimates, AreShownAsTimes) {
    Scene scene = with_slow_best_card();
    scene.project().no_new_tasks = true;
    const Findings findings = scene.plan().findings;
    const auto found = std::ranges::find(findings, FindingCode::estimate_off, &Finding::code);
    ASSERT_NE(found, findings.end());
    EXPECT_EQ(found->evidence.at(0),
              "BOINC expects these tasks to take 7.8 h in all, and 117 min is more likely");
}

TEST(RightEstimates, StayWhetherFlopsOrTheDcfMakesThemRight) {
    Scene scene = scene_with(100);
    scene.project().uses_dcf = true;
    scene.project().dcf.value = 1.8;
    EXPECT_TRUE(scene.plan().changes.empty());
    log_both_cards(scene, 5, 7000);
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(RightEstimates, AreNotSpoiltByJobsOfAnotherSize) {
    constexpr double four_days = 4 * 86'400;
    Scene scene;
    scene.host.cards.pop_back();
    scene.project().tasks.clear();
    scene.project().workunits.clear();
    add_task(scene.project(), four_days, 10 * four_days);
    log_jobs(scene, 60, 170, server_flops, Seconds{10} * server_flops);
    expect_left_alone(scene);
    EXPECT_NEAR(scene.plan().apps.at(0).work_left.count(), four_days, close);

    add_task(scene.project(), 10, 150);
    const Plan plan = scene.plan();
    ASSERT_EQ(plan.risks.size(), 1U);
    EXPECT_EQ(plan.risks[0].task.name, "task1");
    EXPECT_NEAR(estimate(scene.fix()), four_days, close);
    EXPECT_NEAR(scene.limit(), 10 * 17 * four_days, close) << "in case it is as far off";
}

TEST(Estimates, AreNeverFurtherOffThanBeforeEvenAfterTheNextReply) {
    const auto error = [](Scene& scene, double truth) {
        return std::abs(std::log(estimate(scene) / truth));
    };
    for (const double dcf : {0.1, 0.6, 1.0, 1.4, 1.75, 2.2, 3.0, 9.0}) {
        for (const double fast_time : {0, 700, 4000, 7000, 20'000}) {
            Scene scene = scene_with();
            scene.project().uses_dcf = true;
            scene.project().dcf.value = dcf;
            if (fast_time > 0) log_both_cards(scene, 5, fast_time);
            const double truth = 1.75 * (fast_time > 0 ? fast_time : 7000);
            const double before = error(scene, truth);
            EXPECT_LE(error(scene.fix(), truth), std::min(before, std::log(1.25)) + 1e-3);
            flops_of(scene) = server_flops;
            EXPECT_LE(error(scene, truth), before + 1e-3) << dcf << ", " << fast_time;
        }
    }
}

}  // namespace
}  // namespace retime::testing::server_flops_test
