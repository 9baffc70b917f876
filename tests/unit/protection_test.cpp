// What status and the monitors say of a host that is looked after, and of one that is not.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "fake/machine.hpp"
#include "retime/os/lock.hpp"
#include "retime/report/monitoring.hpp"
#include "retime/store/store.hpp"

namespace retime::protection {
namespace {

using namespace std::chrono_literals;
using report::NagiosState;

// What one run of status gives, in each of its forms.
struct Status {
    report::Report report;

    nlohmann::json json() const { return nlohmann::json::parse(to_json(report)); }
    bool is_protected() const { return json().at("protection").at("protected"); }
    NagiosState nagios() const { return report::nagios_state({&report, 1}); }

    std::string first_line() const {
        const std::string text = to_text(report);
        return text.substr(0, text.find('\n'));
    }

    std::string metric(const std::string& name) const {
        const std::string text = report::to_prometheus({&report, 1});
        const std::size_t value = text.find("} ", text.find("\nboinc_retime_" + name + '{')) + 2;
        return text.substr(value, text.find('\n', value) - value);
    }

    std::string message_of(FindingCode code) const {
        const auto found = std::ranges::find(report.findings, code, &Finding::code);
        return found == report.findings.end() ? "" : found->message;
    }
};

struct MixedHost : fake::Machine {
    MixedHost() {
        options.speeds.given = {{fake::fast_card, fake::server_flops * fake::slow_card_slowdown},
                                {fake::slow_card, fake::server_flops}};
    }

    // Two safe tasks keep both cards for hours. Behind them wait one that the slow card would
    // abort, and one that it would only just finish.
    void start_with_risks_in_the_queue() {
        add(fake::task_of("long0", 5h, 1000h));
        add(fake::task_of("long1", 5h, 1000h));
        boinc.start();
        clock.advance(1min);
        add(fake::task_of("doomed", 1000s, 5000s));
        add(fake::task_of("close", 1000s, 10'000s));
        clock.advance(2min);
    }

    // The slow card gets "victim", which needs 7,000 s there and has 3,000 s.
    void start_with_a_victim(fake::CheckpointHabit neighbours_checkpoints = {}) {
        fake::NewTask neighbour = fake::task_of("neighbour", 5h, 1000h);
        neighbour.job.checkpoints = neighbours_checkpoints;
        add(neighbour);
        add(fake::task_of("victim", 1000s, 3000s));
        boinc.start();
        clock.advance(3min);
    }

    Status status() {
        Status status{run(commands::status)};
        status.report.command = "status";
        return status;
    }

    Status status_after_watching(Seconds time) {
        Status seen;
        clock.after(time, [&] { seen = status(); });
        watch_for(time + 1s);
        return seen;
    }

    void fix_by_timer() {
        options.restart.horizon = 4500s;
        EXPECT_FALSE(run(commands::fix).error);
    }

    os::Descriptor another_watcher(int pid, Seconds since_check = {}) {
        return os::show_heartbeat(boinc.data_dir(), {pid, clock.now() - since_check});
    }
};

TEST(Protection, AHostThatNothingLooksAfterIsNotProtectedThoughNagiosIsAsInTheFirstRelease) {
    MixedHost host;
    host.add(fake::task_of("safe", 1h, 1000h));
    host.boinc.start();
    host.clock.advance(1min);

    const Status status = host.status();

    EXPECT_EQ(status.first_line(),
              "Not protected: no watcher is running. No check yet; 0 restarts, 0 tasks saved.");
    EXPECT_FALSE(status.is_protected());
    EXPECT_EQ(status.metric("protected"), "0");
    EXPECT_EQ(status.nagios(), NagiosState::ok);
}

TEST(Protection, TasksWithNoCardToRunOnAreNoAllClear) {
    for (const bool has_cards : {true, false}) {
        MixedHost host;
        host.add(fake::task_of("safe", 1h, 1000h));
        if (!has_cards) host.boinc.set_cards({});
        host.options.speeds.given.clear();
        host.boinc.start();

        const Status status = host.status_after_watching(5min);

        EXPECT_EQ(status.nagios(), has_cards ? NagiosState::ok : NagiosState::warning);
        EXPECT_EQ(to_text(status.report).find("needs your attention") == std::string::npos,
                  has_cards);
    }
}

TEST(Protection, AbortsAreKeptApartFromCloseCalls) {
    MixedHost host;
    host.start_with_risks_in_the_queue();

    const Status status = host.status();

    std::map<std::string, bool> aborted;
    for (const nlohmann::json json = status.json(); const auto& risk : json.at("at_risk")) {
        aborted[risk.at("task")] = risk.at("will_be_aborted");
    }
    EXPECT_EQ(aborted, (std::map<std::string, bool>{{"close", false}, {"doomed", true}}));
    const std::string text = to_text(status.report);
    EXPECT_LT(text.find("will be aborted"), text.find("doomed"));
    EXPECT_LT(text.find("doomed"), text.find("too close for comfort"));
    EXPECT_NE(text.find("too close for comfort"), std::string::npos);
    EXPECT_EQ(status.metric("tasks_at_risk"), "2");
    EXPECT_EQ(status.metric("tasks_to_be_aborted"), "1");
    EXPECT_EQ(status.nagios(), NagiosState::critical);
}

TEST(Protection, RunningTasksAreListedWithTheirCardsAndTimes) {
    MixedHost host;
    host.start_with_a_victim();

    const nlohmann::json running = host.status().json().at("running");

    ASSERT_EQ(running.size(), 2U);
    const auto& victim = running.at(running.at(0).at("task") == "victim" ? 0 : 1);
    EXPECT_EQ(victim.at("device"), "nvidia:1");
    EXPECT_NEAR(victim.at("elapsed_s").get<double>(), 180, 5);
    EXPECT_NEAR(victim.at("expected_s").get<double>(), 7000, 70);
    EXPECT_NEAR(victim.at("limit_s").get<double>(), 3000, 1);
}

TEST(Protection, TasksAtRiskAreGreenOnlyWhileTheWatcherLives) {
    MixedHost host;
    host.start_with_risks_in_the_queue();

    const Status watched = host.status_after_watching(10min);
    const Status stopped = host.status();

    ASSERT_EQ(watched.report.plan.risks.size(), 2U);
    EXPECT_TRUE(watched.first_line().starts_with("Protected: the watcher is running. Last check"));
    EXPECT_LE(watched.json().at("protection").at("last_check_s"), 121);
    EXPECT_EQ(watched.nagios(), NagiosState::ok);
    EXPECT_EQ(watched.metric("watcher_running"), "1");
    EXPECT_TRUE(stopped.first_line().starts_with("Not protected: the watcher has stopped."));
    EXPECT_EQ(stopped.nagios(), NagiosState::critical);
    EXPECT_EQ(stopped.metric("watcher_running"), "0");
}

TEST(Protection, StaysGreenThroughARescueAndCountsTheTaskOnce) {
    MixedHost host;
    host.add(fake::task_of("neighbour", 5h, 1000h));
    host.boinc.start();
    host.clock.advance(1min);
    int looks_during_the_restart = 0;
    std::function<void()> look = [&] {
        const Status status = host.status();
        if (status.report.restart_stats->restarts > 0) return;
        looks_during_the_restart += status.message_of(FindingCode::run_unfinished).empty() ? 0 : 1;
        EXPECT_EQ(status.nagios(), NagiosState::ok) << to_text(status.report);
        host.clock.after(0.25s, look);
    };
    // The watcher's first check finds nothing to do.
    host.clock.after(1min, [&] { host.add(fake::task_of("victim", 1000s, 3000s)); });
    host.on_call = [&, is_first = true](std::string_view call, auto) mutable {
        if (call == "prepare_stop" && std::exchange(is_first, false)) host.clock.after(0s, look);
    };

    const Status status = host.status_after_watching(130min);

    EXPECT_GT(looks_during_the_restart, 0);
    EXPECT_TRUE(status.first_line().ends_with("1 restart, 1 task saved.")) << status.first_line();
    host.run(commands::fix);
    EXPECT_EQ(host.status().metric("tasks_saved_total"), "1");
}

TEST(Protection, ATaskThatFinishesWithinItsFirstLimitWasNotSaved) {
    MixedHost host;
    host.add(fake::task_of("lucky", 1000s, 3000s));
    host.run(commands::fix);
    host.boinc.start();

    const Status status = host.status_after_watching(30min);

    ASSERT_EQ(host.boinc.tally().finished, 1);
    EXPECT_EQ(status.metric("tasks_saved_total"), "0");
}

TEST(Protection, ATaskThatRanUnseenBetweenTwoFixesIsCountedFromTheJobLog) {
    MixedHost host;
    host.add(fake::task_of("neighbour", 5h, 1000h));
    host.add(fake::task_of("victim", 1000s, 3000s));
    host.run(commands::fix);
    host.boinc.start();
    host.clock.advance(3h);

    EXPECT_EQ(host.status().metric("tasks_saved_total"), "1");
    host.run(commands::fix);
    host.run(commands::fix);
    EXPECT_EQ(host.status().metric("tasks_saved_total"), "1");
}

TEST(Protection, AWatcherThatMayNotRescueIsBlockedAndTheLossIsNotForgotten) {
    MixedHost host;
    host.start_with_a_victim(fake::CheckpointHabit::never());
    host.options.policy.max_loss = 10s;
    host.options.policy.max_loss_is_set = true;
    Status before;
    host.clock.after(20min, [&] { before = host.status(); });

    const Status after = host.status_after_watching(1h);

    EXPECT_TRUE(contains(before.message_of(FindingCode::watcher_blocked), "max-loss"));
    EXPECT_FALSE(before.is_protected());
    EXPECT_EQ(before.nagios(), NagiosState::critical);
    ASSERT_EQ(host.boinc.tally().aborted, 1);
    EXPECT_TRUE(after.first_line().starts_with("Not protected: victim ran out of time."));
    EXPECT_NE(after.nagios(), NagiosState::ok);
}

TEST(Protection, AnAbortAfterTheLastRestartCountsThoughTheTaskWasLastSeenBeforeIt) {
    MixedHost host;
    host.add(fake::task_of("neighbour", 500h, 1e5h));
    fake::NewTask endless = fake::task_of("endless", 100s, 130s);
    endless.job.work = 1000h;
    host.add(endless);
    host.boinc.start();
    host.clock.advance(10s);
    ASSERT_TRUE(host.run(commands::fix).restarted);
    host.clock.advance(12h);
    ASSERT_EQ(host.boinc.tally().aborted, 1);
    const os::Descriptor watcher = host.another_watcher(1);

    EXPECT_PRED2(contains, host.status().first_line(), "Not protected: endless ran out of time.");
}

TEST(Protection, AClientThatCannotBeRestartedIsNeverProtected) {
    MixedHost host;
    host.boinc.settings.arguments.emplace_back("--abort_jobs_on_exit");
    host.start_with_risks_in_the_queue();

    const Status status = host.status_after_watching(5min);

    EXPECT_TRUE(status.first_line().starts_with("Not protected: BOINC cannot be restarted"));
    EXPECT_NE(status.nagios(), NagiosState::ok);
}

TEST(Protection, AFailingCardIsCriticalUntilARuleKeepsTheAppOffIt) {
    for (const bool applies : {false, true}) {
        MixedHost host;
        host.options.apply = applies;
        for (int i = 0; i < 30; ++i) {
            fake::NewTask task = fake::task_of("t" + std::to_string(i), 2min, 100h);
            task.job.fails_on = fake::slow_card.device_num;
            task.job.slowdown[fake::slow_card] = 0.3;
            host.add(task);
        }
        host.boinc.start();

        const Status status = host.status_after_watching(6min);

        EXPECT_EQ(status.is_protected(), applies) << to_text(status.report);
        EXPECT_EQ(status.nagios(), applies ? NagiosState::ok : NagiosState::critical);
        EXPECT_EQ(std::ranges::count(host.events.notified, EventKind::rule, &Event::kind), applies);
    }
}

TEST(Protection, ADeadWatcherIsNamedUntilUndo) {
    MixedHost host;
    store::Store{host.boinc.data_dir(), store::Access::read_write}.set_checker(
        {store::Checker::Kind::watcher});

    EXPECT_TRUE(contains(host.status().message_of(FindingCode::watcher_stopped), "has died"));
    host.run(commands::fix);
    EXPECT_EQ(host.status().nagios(), NagiosState::warning);
    host.run(commands::undo);
    EXPECT_EQ(host.status().nagios(), NagiosState::ok);
}

TEST(Protection, AFrozenWatcherIsBlocked) {
    MixedHost host;
    const os::Descriptor frozen = host.another_watcher(4242, 4min);
    EXPECT_TRUE(host.status().is_protected());

    host.clock.advance(2min);

    const Status status = host.status();
    EXPECT_TRUE(contains(status.message_of(FindingCode::watcher_blocked), "process 4242"));
    EXPECT_EQ(status.nagios(), NagiosState::critical);
}

TEST(Protection, ADryRunOfTheWatcherProtectsNothing) {
    MixedHost host;
    host.start_with_risks_in_the_queue();
    host.options.dry_run = true;

    EXPECT_FALSE(host.status_after_watching(5min).is_protected());
    EXPECT_FALSE(os::name_exists(host.boinc.data_dir() / "retime"));
}

TEST(Protection, EveryFurtherWatcherIsNamed) {
    MixedHost host;
    host.start_with_risks_in_the_queue();
    const os::Descriptor first = host.another_watcher(4'194'302);
    const os::Descriptor second = host.another_watcher(4'194'303);

    const Status status = host.status_after_watching(5min);

    const std::string message = status.message_of(FindingCode::second_watcher);
    EXPECT_TRUE(contains(message, "3 watchers") && contains(message, "4194302 and 4194303"));
    EXPECT_TRUE(status.is_protected());
    EXPECT_EQ(host.events.count(EventKind::finding, "3 watchers"), 1);
}

TEST(Protection, AScheduleProtectsFromItsSecondRunUntilItIsLate) {
    MixedHost host;
    host.start_with_risks_in_the_queue();
    host.fix_by_timer();
    host.fix_by_timer();
    EXPECT_FALSE(host.status().is_protected()) << "two runs at once are someone's typing";

    host.clock.advance(1h);
    host.fix_by_timer();
    EXPECT_TRUE(host.status().first_line().starts_with("Protected: fix runs at least every 75"));

    host.clock.advance(100min);
    const Status late = host.status();
    EXPECT_NE(late.message_of(FindingCode::schedule_late), "");
    EXPECT_FALSE(late.is_protected());
    EXPECT_NE(late.nagios(), NagiosState::ok);
}

TEST(Protection, AScheduleIsTooSlowForTheLimitsThatTasksComeWithEvenOnceTheseAreRaised) {
    MixedHost host;
    host.start_with_a_victim();
    host.fix_by_timer();
    host.clock.advance(1h);
    host.fix_by_timer();

    const Status status = host.status();

    ASSERT_TRUE(status.report.plan.risks.empty());
    EXPECT_TRUE(contains(status.message_of(FindingCode::schedule_too_slow), "50 min on nvidia:1"));
    EXPECT_FALSE(status.is_protected());
    EXPECT_EQ(status.nagios(), NagiosState::warning);
    EXPECT_EQ(std::ranges::count(host.events.notified, "schedule-too-slow", &Event::code), 1);
}

TEST(Protection, SeveralClientsAreAsWellProtectedAsTheWorst) {
    MixedHost watched;
    MixedHost forgotten;
    const os::Descriptor watcher = watched.another_watcher(4242);
    const std::vector both{watched.status().report, forgotten.status().report};

    const auto json = nlohmann::json::parse(report::clients_json(both));

    EXPECT_EQ(json.at("protection").at("protected"), false);
    EXPECT_EQ(json.at("clients").at(0).at("protection").at("protected"), true);
    EXPECT_TRUE(contains(report::to_classad(both), "RetimeProtected = false\n"));
    EXPECT_TRUE(contains(report::to_classad({both.data(), 1}), "RetimeProtected = true\n"));
}

}  // namespace
}  // namespace retime::protection
