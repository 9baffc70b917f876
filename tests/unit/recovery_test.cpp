// Each row of the recovery table in docs/safety.md, from a journal that a killed `fix` has left.
#include "retime/restart/recovery.hpp"

#include "trial.hpp"

namespace retime::trials {
namespace {

using enum RestartState;
using restart::ClientSeen;
using restart::Recovery;

// It makes no plan of its own, so all that changes is the recovery's doing.
report::Report only_recover(const commands::Context& context, const commands::Options& options) {
    return commands::run_in_data_dir(
        context, options, store::Access::read_write,
        [](commands::DataDir& dir, report::Report&) { dir.recover_and_read(); });
}

struct KilledFix : Trial {
    // At the first call of that name with the journal in that state.
    KilledFix(RestartState state, std::string_view at) : Trial(a_fix) {
        on_call = [&](std::string_view name, fake::Moment) {
            const auto journal = name == at ? journal_of(*this) : std::nullopt;
            if (journal && journal->state == state) throw fake::Killed{};
        };
        EXPECT_THROW(run(commands::fix), fake::Killed);
        on_call = nullptr;
    }

    // With a client that still runs.
    explicit KilledFix(RestartState state)
        : KilledFix(state, state == before_stop ? "prepare_stop"
                           : state == stopping  ? "stop"
                                                : "resume") {}

    report::Report recover() {
        report::Report report = run(only_recover);
        EXPECT_FALSE(report.error) << report.error->what();
        EXPECT_TRUE(has_finding(report, FindingCode::run_finished));
        EXPECT_FALSE(boinc.has_stop_marker());
        return report;
    }

    void expect_left_stopped() {
        const report::Report report = run(commands::fix);
        ASSERT_TRUE(report.error);
        EXPECT_EQ(report.error->failure(), Failure::left_stopped);
        EXPECT_FALSE(boinc.has_process());
        EXPECT_TRUE(journal_of(*this));
        expect_no_task_lost();
    }

    std::size_t restarts_counted() const {
        return store::Store{boinc.data_dir(), store::Access::read_only}.restart_count();
    }
};

TEST(RecoveryTable, HasTheRowsOfTheManual) {
    const auto row = [](RestartState state, bool is_same_boot) {
        return std::array{recovery_for(state, ClientSeen::same, is_same_boot),
                          recovery_for(state, ClientSeen::another, is_same_boot),
                          recovery_for(state, ClientSeen::none, is_same_boot)};
    };
    using enum Recovery;
    for (const bool boot : {true, false}) {
        EXPECT_EQ(row(before_stop, boot), (std::array{end_pause, take_over, leave_stopped}));
        EXPECT_EQ(row(stopping, boot), (std::array{wait_for_exit, take_over, start}));
    }
    EXPECT_EQ(row(started, true), (std::array{wait_for_exit, take_over, leave_stopped}));
    EXPECT_EQ(row(started, false), (std::array{wait_for_exit, take_over, start}));
}

TEST(Recovering, TheSameClientGoesOnWithoutARestart) {
    for (const RestartState state : {before_stop, stopping}) {
        KilledFix host{state};
        ASSERT_EQ(host.boinc.mode(Activity::gpu).current, RunMode::never);
        EXPECT_FALSE(host.recover().restarted);
        host.expect_as_it_began();
        EXPECT_EQ(host.boinc.tally().starts, 1);
        EXPECT_EQ(host.restarts_counted(), 0U);
    }
}

TEST(Recovering, AClientThatHasHeardTheQuitIsSeenOutAndStarted) {
    KilledFix host{stopping};
    // It stays in memory when paused, which makes the client take a minute to go.
    host.add(never_saving(task_of("unsaved", 9h, 90h, fake::sieve_on_cpu)));
    for (const RunMode mode : {RunMode::always, RunMode::never}) {
        host.boinc.set_mode(Activity::tasks, mode,
                            journal_of(host)->paused_until - host.clock.now());
        host.clock.advance(2s);
    }
    host.boinc.quit();
    host.clock.advance(10s);
    ASSERT_TRUE(host.boinc.has_process());

    EXPECT_TRUE(host.recover().restarted);
    host.expect_as_it_began();
}

TEST(Recovering, AClientThatNeitherAnswersNorGoesKeepsTheJournalOpen) {
    KilledFix host{stopping};
    host.boinc.settings.answers_rpc = false;
    EXPECT_EQ(host.run(commands::fix).error.value().failure(), Failure::left_stopped);
    EXPECT_TRUE(journal_of(host));

    host.boinc.settings.answers_rpc = true;
    host.recover();
    host.expect_nothing_held();
}

TEST(Recovering, AnotherClientGetsTheSnoozeAndTheTasksBack) {
    for (const RestartState state : {before_stop, stopping, started}) {
        SCOPED_TRACE(static_cast<int>(state));
        KilledFix host{state};
        host.boinc.crash();
        host.boinc.start();
        EXPECT_FALSE(host.recover().restarted);
        host.expect_nothing_held();
        EXPECT_GT(host.boinc.mode(Activity::network).remaining, 90h);
    }
}

TEST(Recovering, AClientThatWeStoppedIsStartedAndThePlanIsNotReplayed) {
    for (const bool has_rebooted : {false, true}) {
        KilledFix host{stopping, "write_edits"};
        ASSERT_FALSE(host.boinc.has_process());
        if (has_rebooted) host.boinc.reboot();
        EXPECT_TRUE(host.recover().restarted);
        host.expect_as_it_began();
        EXPECT_FALSE(is_fixed(host));
        EXPECT_EQ(host.restarts_counted(), 1U);
    }
}

TEST(Recovering, AClientThatARebootTookWhileTasksWereResumedIsStarted) {
    KilledFix host{started};
    host.boinc.reboot();
    EXPECT_TRUE(host.recover().restarted);
    host.expect_as_it_began();
    EXPECT_TRUE(is_fixed(host));
}

TEST(Recovering, AClientThatSomeoneElseStoppedStaysStoppedWithNothingSuspended) {
    for (const RestartState state : {before_stop, started}) {
        KilledFix host{state};
        ASSERT_EQ(task_named(host, "waiting").suspended, state == started);
        host.boinc.quit();
        host.clock.advance(10s);
        EXPECT_TRUE(has_finding(host.recover(), FindingCode::client_stopped));
        EXPECT_FALSE(host.boinc.has_process());
        host.expect_nothing_held();
    }
}

TEST(Recovering, NoStartIsMadeThatWouldDiscardTasks) {
    for (const bool is_state_file : {false, true}) {
        KilledFix host{stopping, "write_edits"};
        const fake::Settings sound = host.boinc.settings;
        host.boinc.settings.state_file_is_damaged = is_state_file;
        if (!is_state_file) host.boinc.settings.damaged_accounts = {fake::project_url};
        host.expect_left_stopped();

        host.boinc.settings = sound;
        host.recover();
        host.expect_as_it_began();
    }
}

TEST(Recovering, AClientThatExitsAgainIsStartedByALaterRun) {
    KilledFix host{stopping, "start"};
    host.boinc.settings.exits_at_start = true;
    host.expect_left_stopped();

    host.boinc.settings.exits_at_start = false;
    host.recover();
    host.expect_as_it_began();
}

TEST(Recovering, APauseEndsByItselfIfNoRunComes) {
    KilledFix host{before_stop};
    host.clock.advance(15min);
    EXPECT_TRUE(host.boinc.is_busy(fake::fast_card) && host.boinc.is_busy(fake::slow_card));
    host.recover();
    host.expect_nothing_held();
}

TEST(Recovering, APauseLaterInTheSameRunIsNoSecondRestart) {
    KilledFix host{stopping, "start"};
    const int measured = host.prober.measurements;
    EXPECT_TRUE(host.run(commands::probe).restarted);
    EXPECT_GT(host.prober.measurements, measured);
    EXPECT_EQ(host.restarts_counted(), 1U);
    host.expect_as_it_began();
}

// "veteran" lives on the limit that it started with. A start would give it a tenth of that.
TEST(Recovering, NoStartEndsATaskThatLivesOnAnOlderLimit) {
    const Scenario with_a_veteran{
        "", [](Machine& machine) {
            fake::NewTask veteran = task_of("veteran", 9h, 10h, fake::sieve_on_cpu);
            veteran.job.is_silent = true;
            machine.add(veteran);
            give_speeds(machine);
            start_with_users_choices(machine);
            machine.clock.advance(2h);
            machine.boinc.set_flops(fake::project_url, fake::sieve_on_cpu, fake::server_flops * 10);
            machine.add(task_of("waiting", 1h, 2h));
            machine.clock.advance(10s);
        }};
    const fake::Run fix = run_of(commands::fix);
    Trial undisturbed{with_a_veteran};
    const std::vector<Call> calls = fake::calls_of(undisturbed, fix);
    const auto edit = std::ranges::find(calls, "write_edits", &Call::name);
    ASSERT_NE(edit, calls.end());

    for (const Fault fault : {Fault::failure, Fault::signal, Fault::kill}) {
        Trial host{with_a_veteran};
        EXPECT_TRUE(fake::run_with_fault(host, fix, fault, *edit).has_struck);
        if (fault == Fault::kill) host.run(commands::undo);
        EXPECT_EQ(host.boinc.tally().starts, 2);
        host.expect_as_it_began();
        EXPECT_GT(host.boinc.limit_in_force(fake::id_of("veteran")), Seconds{4h});
    }
}

}  // namespace
}  // namespace retime::trials
