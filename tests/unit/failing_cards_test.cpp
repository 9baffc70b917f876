// A card that fails its tasks, told apart from bad tasks and bad luck; and what watch does about
// it.
#include <random>

#include "fake/machine.hpp"
#include "lab_host.hpp"

namespace retime::testing::lab::failing_test {
namespace {

using namespace std::chrono_literals;

constexpr FindingCode failing = FindingCode::card_failing;
const std::string on_980 = "Using GeForce GTX 980";
const std::string on_1080 = "Using GeForce GTX 1080";

Lab with_endings(int status_on_980, int status_on_1080,
                 const std::string& output_on_1080 = on_1080) {
    Lab lab;
    for (int i = 0; i < 4; ++i) {
        lab.tasks.push_back(ended(status_on_980, 600, 600 * i, on_980));
        lab.tasks.push_back(ended(status_on_1080, 600, 600 * i, output_on_1080));
    }
    return lab;
}

TEST(FailingCard, IsKnownByItsNameInTheTasksOutput) {
    const Lab lab = with_endings(1, 0);
    EXPECT_TRUE(is_one(lab.diagnose().findings, Severity::error,
                       {"nvidia:1 (GeForce GTX 980) failed 4 of its last 4", "exit 1 after 10 min",
                        "works on nvidia:0", "doctor --apply"}));
    EXPECT_EQ(lab.diagnose().urgent_rules, (std::vector<ExcludeGpu>{{url, "search", slow}}));

    EXPECT_EQ(text_of(with_endings(0, 0).diagnose().findings), "");
    EXPECT_EQ(text_of(with_endings(203, 0).diagnose().findings), "");
}

TEST(FailingCard, GetsNoRuleWhereNoOtherCardIsKnownToWork) {
    const doctor::Diagnosis diagnosis = with_endings(1, 0, "").diagnose();
    EXPECT_TRUE(is_one(diagnosis.findings, Severity::error, {"nvidia:1", "no rule is proposed"}));
    EXPECT_TRUE(diagnosis.rules.empty());
}

TEST(FailingCard, IsNotBlamedForTasksThatFailEverywhere) {
    EXPECT_TRUE(
        is_one(with_endings(1, 1).diagnose().findings, Severity::warning, {"8 tasks failed"}));
}

TEST(FailingCard, IsNotBlamedWhereItsSuccessesMayHaveGoneUnseen) {
    Lab lab;
    for (int i = 0; i < 5; ++i) lab.tasks.push_back(ended(1, 2, 600 * i, on_1080));
    lab.change_project = [](Project& project) {
        project.tasks[0].progress = running(1, 2 * hour, 0.5);
    };
    EXPECT_EQ(lab.findings(failing).size(), 1U);

    for (int i = 0; i < 90; ++i) lab.tasks.push_back(ended(0, 30, 30 * i));
    EXPECT_TRUE(is_one(lab.diagnose().findings, Severity::info, {"5 tasks", "nothing is needed"}));
}

TEST(FailingCard, IsOnlyInformationOnceItsTasksAreLongGone) {
    Lab lab = with_endings(1, 0);
    lab.change_input = [](doctor::DoctorInput& input) { input.now += 48h; };
    EXPECT_TRUE(is_one(lab.findings(failing), Severity::error, {}));

    lab.tasks.erase(lab.tasks.begin(), lab.tasks.begin() + 4);
    EXPECT_TRUE(is_one(lab.diagnose().findings, Severity::info, {"nvidia:1"}));
}

TEST(FailingCard, AnOldTimeOutIsOnlyInformation) {
    for (const double ago : {hour, 48 * hour}) {
        Lab lab;
        lab.tasks.push_back(ended(197, 900, ago));
        EXPECT_TRUE(is_one(lab.diagnose().findings, ago > hour ? Severity::info : Severity::warning,
                           {"exit 197"}));
    }
}

// Tasks of ten minutes on either card, unless they fail.
struct Queue : fake::Machine {
    Queue() {
        options.speeds.given = {{fast, Flops{700 * giga}}, {slow, Flops{700 * giga}}};
        boinc.start();
        clock.advance(5s);
    }

    void add_tasks(int count, std::optional<int> fails_on = {}, Seconds after = 1s) {
        for (int i = 0; i < count; ++i) {
            fake::NewTask task = next_task();
            task.job.fails_on = fails_on;
            if (fails_on) task.job.slowdown[{Vendor::nvidia, *fails_on}] = after / task.job.work;
            add(task);
        }
    }

    void add_bad_tasks(int count) {
        for (int i = 0; i < count; ++i) {
            fake::NewTask task = next_task();
            task.job = {.work = 2s, .exit_status = 1};
            add(task);
        }
    }

    fake::NewTask next_task() {
        fake::NewTask task = fake::task_of(fmt::format("t{}", added++), 600s, 1e6s);
        task.job.slowdown.clear();
        return task;
    }

    Findings doctor_says(FindingCode code) {
        Findings findings = run(commands::doctor).all_findings();
        std::erase_if(findings, [&](const Finding& finding) { return finding.code != code; });
        return findings;
    }

    bool has_rule() const { return contains(boinc.settings.config, "<exclude_gpu>"); }

    int added = 0;
};

TEST(FailingCard, WatchAnnouncesItWithinFiveFailuresAndChangesNothing) {
    for (const Seconds after : {1s, 300s}) {
        Queue queue;
        queue.add_tasks(15, 1, after);
        queue.watch_for(15 * after);

        const auto announced = [&](int failures) {
            return queue.events.count(EventKind::finding,
                                      fmt::format("nvidia:1 (Slow) failed {} of", failures));
        };
        EXPECT_EQ(announced(3) + announced(4) + announced(5), 1);
        EXPECT_FALSE(queue.has_rule());
    }
}

TEST(FailingCard, WithApplyTheRestFinishOnTheOtherCardAndDoctorRemembersWhy) {
    Queue queue;
    queue.options.apply = true;
    queue.add_tasks(12, 1);
    const report::Report report = queue.watch_for(2h);

    const fake::Tally tally = queue.boinc.tally();
    EXPECT_LE(tally.failed, 5);
    EXPECT_EQ(tally.finished + tally.failed, 12);
    EXPECT_EQ(tally.starts, 1);
    ASSERT_EQ(report.rules.size(), 1U);
    EXPECT_EQ(report.rules.front().rule.card, slow);

    queue.options.apply = false;
    EXPECT_TRUE(is_one(queue.doctor_says(failing), Severity::info, {"nvidia:1", "rule now keeps"}));
    std::size_t failed_in_history = 0;
    for (const RunGroup& group : queue.run(commands::history).history) {
        failed_in_history += group.count(TaskOutcome::failed);
    }
    EXPECT_TRUE(is_one(queue.doctor_says(failing), Severity::info,
                       {fmt::format("failed {} of", failed_in_history)}));

    queue.boinc.quit();
    queue.clock.advance(30 * 24h);
    const report::Report later = queue.run(commands::doctor);
    ASSERT_EQ(later.rules_in_force.size(), 1U);
    EXPECT_TRUE(later.rules_in_force.front().is_ours);
    EXPECT_TRUE(contains(later.rules_in_force.front().reason, "nvidia:1 (Slow) failed"));
}

TEST(FailingCard, ACardThatBreaksLaterIsExcludedToo) {
    Queue queue;
    queue.options.apply = true;
    queue.add_tasks(5);
    queue.watch_for(25min);
    EXPECT_FALSE(queue.has_rule());

    const int idle_card = queue.boinc.is_busy(fast) ? 1 : 0;
    queue.add_tasks(20, idle_card);
    queue.watch_for(2min);
    EXPECT_TRUE(contains(queue.boinc.settings.config, fmt::format("<device_num>{}<", idle_card)));
    EXPECT_LE(queue.boinc.tally().failed, 6);
}

TEST(FailingCard, AnAppKeepsItsLastCard) {
    Queue queue;
    queue.options.apply = true;
    queue.add_tasks(1);
    queue.watch_for(5min);
    queue.add_bad_tasks(30);
    queue.watch_for(10min);

    const std::vector<Exclusion>& rules = queue.boinc.host().projects.front().exclusions;
    EXPECT_EQ(rules.size(), 1U);
    EXPECT_EQ(queue.boinc.tally().failed, 30);
    EXPECT_TRUE(is_one(queue.doctor_says(failing), Severity::warning,
                       {"tasks are probably at fault", "undo --rules"}));
}

TEST(FailingCard, ARuleThatTheUserTookOutStaysOutUntilTheCardFailsAgain) {
    Queue queue;
    queue.options.apply = true;
    queue.add_tasks(1, 1);
    queue.watch_for(1min);
    queue.add_tasks(3, 1);
    queue.watch_for(1min);
    ASSERT_TRUE(queue.has_rule());

    ASSERT_FALSE(queue.run(commands::undo).error);
    queue.watch_for(1min);
    EXPECT_FALSE(queue.has_rule());

    queue.add_tasks(10, 1);
    queue.watch_for(1min);
    EXPECT_TRUE(queue.has_rule());
}

TEST(FailingCard, ADryRunAddsNoRule) {
    Queue queue;
    queue.options.apply = queue.options.dry_run = true;
    queue.add_tasks(12, 1);
    EXPECT_EQ(queue.watch_for(1min).rules.size(), 1U);
    EXPECT_FALSE(queue.has_rule());
}

TEST(FailingCard, AFewBadTasksAmongManyRaiseNoAlarm) {
    std::mt19937 random{14};
    Queue queue;
    queue.options.apply = true;
    for (int i = 0; i < 5; ++i) {
        queue.add_tasks(8 + static_cast<int>(random() % 4));
        queue.add_bad_tasks(1);
    }
    queue.watch_for(5h);

    EXPECT_EQ(queue.boinc.tally().failed, 5);
    EXPECT_FALSE(queue.has_rule());
    for (const Finding& finding : queue.run(commands::status).all_findings()) {
        if (finding.code == FindingCode::watcher_stopped) continue;
        EXPECT_EQ(finding.severity, Severity::info) << finding.message;
    }
}

TEST(Checks, AnObstacleToARestartIsNamedBeforeAnyTaskNeedsOne) {
    for (const bool is_about_this_run : {false, true}) {
        Queue queue;
        queue.add_tasks(2);
        queue.clock.advance(1min);
        EXPECT_EQ(text_of(queue.doctor_says(FindingCode::restart_blocked)), "");

        queue.on_call = [&](std::string_view call, fake::Moment) {
            if (call != "service" && call != "check_restart") return;
            client::RestartRefusal refusal{Failure::unavailable, "refused", "leave the sandbox"};
            refusal.cause = "it is process 1";
            refusal.is_about_this_run = is_about_this_run;
            throw client::RestartRefusal{refusal};
        };
        for (const commands::Command command : {commands::status, commands::doctor}) {
            EXPECT_EQ(has_finding(queue.run(command).all_findings(), FindingCode::restart_blocked),
                      !is_about_this_run);
        }
        EXPECT_TRUE(
            has_finding(queue.watch_for(1min).all_findings(), FindingCode::restart_blocked));
    }
}

TEST(Checks, AnIdleWatcherTriesTheRestartOnceAnHour) {
    Queue queue;
    queue.add_tasks(30);
    queue.clock.advance(1min);
    int tries = 0;
    queue.on_call = [&](std::string_view call, fake::Moment moment) {
        tries += call == "check_restart" && moment == fake::Moment::before ? 1 : 0;
    };
    queue.run(commands::status);
    EXPECT_EQ(tries, 0);
    queue.watch_for(90min);
    EXPECT_EQ(tries, 2);
}

}  // namespace
}  // namespace retime::testing::lab::failing_test
