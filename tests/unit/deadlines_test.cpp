// Tasks that will be late, and tasks that have stalled, each beside a healthy twin.
#include "lab_host.hpp"
#include "retime/plan/recording.hpp"

namespace retime::testing::lab::deadlines_test {
namespace {

constexpr double day = 24 * hour;
constexpr FindingCode late = FindingCode::deadline_at_risk;
constexpr FindingCode stalled = FindingCode::task_stalled;

TEST(Deadlines, TheSlowCardIsNamedWhereOnlyItWouldBeLate) {
    Lab lab;
    lab.tasks.assign(4, {.estimate = 12 * hour, .due_in = 2 * day});
    EXPECT_TRUE(is_one(lab.findings(late), Severity::warning,
                       {"4 tasks", "on nvidia:1", "<device_num>1</device_num>"}));

    Lab excluded = lab;
    excluded.options = tag("exclude_gpu", tag("url", url) + tag("device_num", 1));
    EXPECT_EQ(text_of(excluded.findings(late)), "");
    lab.tasks.assign(4, {.estimate = 12 * hour, .due_in = 4 * day});
    EXPECT_EQ(text_of(lab.findings(late)), "");
}

TEST(Deadlines, ATasksOwnPaceOutranksItsEstimate) {
    for (const double done : {0.2, 0.9}) {
        Lab lab;
        lab.tasks = {{.estimate = 12 * hour, .due_in = day}};
        lab.change_project = [&](Project& project) {
            project.tasks[0].progress = running(0, 2 * day, done);
        };
        if (done < 0.5) {
            EXPECT_TRUE(is_one(lab.findings(late), Severity::warning,
                               {"task task0", "20% done", "task0 abort"}));
        } else {
            EXPECT_EQ(text_of(lab.findings(late)), "");
        }
    }
    Lab quick;
    quick.tasks = {{.estimate = 10 * day, .due_in = day}};
    quick.change_project = [](Project& project) {
        project.tasks[0].progress = running(1, hour, 0.5);
    };
    EXPECT_EQ(text_of(quick.findings(late)), "");
}

TEST(Deadlines, AnOverdueTaskIsNamedUnlessItIsDoneOrTheUserHasSuspendedIt) {
    Lab lab;
    lab.tasks = {{.due_in = -hour}};
    EXPECT_TRUE(is_one(lab.findings(late), Severity::warning, {"task0 was due 60 min ago"}));

    lab.tasks = {{.due_in = -hour, .in_result = "<suspended_via_gui/>"},
                 {.due_in = -hour, .state = 4}};
    EXPECT_EQ(text_of(lab.findings(late)), "");
}

TEST(Deadlines, AQueueCanBeTooLongThoughEachTaskFits) {
    Lab lab;
    lab.tasks.assign(100, {.estimate = hour, .due_in = day});
    EXPECT_TRUE(
        is_one(lab.findings(late), Severity::warning, {"more work is queued", "nomorework"}));

    lab.tasks.resize(27);
    EXPECT_EQ(text_of(lab.findings(late)), "");
}

// As fix would see the task at `first`, and again in a new client at `then`.
Findings stalls(double estimate, std::pair<double, double> first, std::pair<double, double> then,
                const std::vector<TaskRun>& earlier = {}) {
    Lab lab;
    lab.tasks = {{.estimate = estimate}};
    const std::vector<Card> cards = lab.read().host.cards;
    lab.change_project = [&](Project& project) {
        project.runs = earlier;
        for (TaskRun& run : project.runs) run.version = key_of(project.versions[0]);
        project.tasks[0].progress = running(0, first.first, first.second);
        plan::record_runs(project, cards, {}, today - Seconds{9 * day},
                          today - Seconds{then.first});
        project.tasks[0].progress = running(0, then.first, then.second);
        project.tasks[0].progress->in_this_process = Seconds{30};
        plan::record_runs(project, cards, {}, today - Seconds{30}, today);
    };
    return lab.findings(stalled);
}

TEST(Stalls, OurRecordsShowAStallAcrossARestart) {
    for (const double estimate : {1000.0, 20 * hour}) {
        EXPECT_TRUE(is_one(stalls(estimate, {400, 0.4}, {10 * hour, 0.4}), Severity::warning,
                           {"task task0", "40%", "task0 suspend"}));
        EXPECT_EQ(text_of(stalls(estimate, {400, 0.4}, {10 * hour, 0.41})), "");
    }
}

TEST(Stalls, AnAppThatReportsSeldomHasNotStalled) {
    EXPECT_EQ(text_of(stalls(1000, {400, 0.4}, {3000, 0.4})), "");
    EXPECT_EQ(text_of(stalls(1000, {8 * hour, 0.9}, {12 * hour, 0.9})), "");
    EXPECT_EQ(text_of(stalls(12 * hour, {60, 1}, {10 * hour, 1})), "");
    EXPECT_EQ(text_of(stalls(12 * hour, {10, 0.01}, {10 * hour, 0.01})), "");
    EXPECT_EQ(stalls(hour, {hour, 0.995}, {10 * hour, 0.995}).size(), 1U);
}

TEST(Stalls, AnAppThatReportsNothingIsJudgedOnlyByItsEarlierTasks) {
    std::vector<TaskRun> earlier;
    earlier.reserve(5);
    for (int i = 0; i < 5; ++i) {
        earlier.push_back({.task = fmt::format("old{}", i),
                           .card = fast,
                           .card_name = "GeForce GTX 1080",
                           .estimate = Seconds{1000} * server_flops,
                           .elapsed = Seconds{hour},
                           .outcome = TaskOutcome::succeeded});
    }
    EXPECT_TRUE(
        is_one(stalls(1000, {400, 0}, {10 * hour, 0}, earlier), Severity::warning, {"5 tasks"}));
    EXPECT_EQ(text_of(stalls(1000, {400, 0}, {3 * hour, 0}, earlier)), "");
    EXPECT_EQ(text_of(stalls(1000, {400, 0}, {10 * hour, 0})), "");
}

}  // namespace
}  // namespace retime::testing::lab::deadlines_test
