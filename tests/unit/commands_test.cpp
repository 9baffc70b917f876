// What the commands and the watcher do around a restart, on the fake client.
#include <fstream>
#include <iterator>
#include <sstream>

#include "retime/cli/settings.hpp"
#include "retime/commands/event_log.hpp"
#include "retime/multi/multi.hpp"
#include "trial.hpp"

namespace retime::trials {
namespace {

const Scenario a_drain{"", [](Machine& machine) { set_up_for_a_drain(machine, 190s); }};

bool is_draining(const Machine& machine) {
    return !project_of(machine).exclusions.empty();
}

TEST(Drain, RecordsTheRunsThatEndMeanwhile) {
    Trial host{a_drain};
    bool was_recorded = false;
    host.clock.after(40s, [&] {
        ASSERT_TRUE(is_draining(host));
        store::Store records{host.boinc.data_dir(), store::Access::read_only};
        for (const TaskRun& run : records.runs_of(fake::project_url)) {
            was_recorded |= run.task == "first" && run.outcome == TaskOutcome::succeeded;
        }
    });
    host.watch_for(45s);
    EXPECT_TRUE(was_recorded);
}

TEST(Drain, EndsWithoutARestartOnceTheNeedHasGone) {
    Trial host{a_drain};
    host.clock.after(5s, [&] {
        ASSERT_TRUE(is_draining(host));
        // The server has learnt how slow the host is.
        host.boinc.set_flops(fake::project_url, fake::search_on_gpu, fake::server_flops * 0.001);
    });
    host.clock.after(170s, [&] { host.expect_nothing_held(); });
    host.watch_for(300s);
    EXPECT_EQ(host.boinc.tally().starts, 1);
}

TEST(Drain, IsCutShortForATaskThatRunsOutOfTimeMeanwhile) {
    Machine host;
    give_speeds(host);
    fake::NewTask endless = task_of("endless", 10h, 1000h);
    endless.job.checkpoints = CheckpointHabit::never();
    host.add(task_of("forerunner", 9000s, 1000h));
    host.add(task_of("victim", 1500s, 12'000s));
    host.boinc.start();
    host.clock.advance(8990s);
    host.add(endless);
    host.clock.advance(10min);
    host.add(task_of("waiting", 100s, 130s));
    host.clock.advance(2s);  // until it is in the state file
    host.clock.after(1min, [&] {
        ASSERT_TRUE(is_draining(host));
        host.boinc.set_contention(4);
    });
    host.watch_for(2h);
    EXPECT_EQ(host.record_of("victim").end.value().exit_status, 0);
}

TEST(Drain, IsLiftedWhenTheWatcherIsEnded) {
    Trial host{a_drain};
    host.clock.after(9s, [&] { EXPECT_TRUE(is_draining(host)); });
    EXPECT_FALSE(host.watch_for(10s).error);
    host.expect_as_it_began();
    EXPECT_EQ(host.boinc.tally().starts, 1);
}

TEST(Drain, LeavesAClientThatTheUserStopsStopped) {
    Trial host{a_drain};
    host.clock.after(9s, [&] {
        EXPECT_TRUE(is_draining(host));
        host.boinc.quit();
    });
    host.watch_for(5min);
    EXPECT_FALSE(host.boinc.has_process());
    host.expect_nothing_held();
}

TEST(Commands, EndTheirWaitForACheckpointAtASignal) {
    Trial host{a_drain};
    const Seconds start = host.clock.monotonic();
    host.clock.interrupt_after(5s);
    EXPECT_EQ(host.run(commands::fix).error.value().failure(), Failure::deferred);
    EXPECT_EQ(host.clock.monotonic() - start, 5s);
    host.expect_as_it_began();
    EXPECT_EQ(host.boinc.tally().starts, 1);
}

TEST(Watcher, SaysOnceThatTheFolderHasGoneAndGoesOnWhenItIsBack) {
    Machine host;
    host.boinc.start();
    const os::Path folder = host.boinc.data_dir();
    const os::Path away = folder.native() + ".away";
    host.clock.after(1min, [&] { std::filesystem::rename(folder, away); });
    host.clock.after(20min, [&] {
        std::filesystem::rename(away, folder);
        for (const char* name : {"a", "b"}) host.add(task_of(name, 100s, 130s));
    });
    EXPECT_FALSE(host.watch_for(1h).error);
    EXPECT_EQ(host.events.count(EventKind::failure), 1);
    EXPECT_EQ(host.events.count(EventKind::failure, "has gone"), 1);
    EXPECT_EQ(host.boinc.tally().finished, 2);
}

TEST(Watcher, TellsOfEachProjectAtRiskOnce) {
    Machine host{two_project_host()};
    give_speeds(host);
    for (const char* name : {"a", "b"}) host.add(task_of(name, 10h, 10'000h));
    host.boinc.start();
    host.clock.after(1min, [&] { host.add(task_of("c", 1h, 2h)); });
    host.clock.after(10min, [&] { host.boinc.add_task(other_url, task_of("d", 1h, 2h)); });
    host.watch_for(30min);
    for (const char* name : {"Primes", "Other"}) {
        EXPECT_EQ(std::ranges::count_if(host.events.all,
                                        [&](const Event& event) {
                                            return contains(event.message, name) &&
                                                   contains(event.message, "at risk");
                                        }),
                  1)
            << name;
    }
}

TEST(Watcher, TellsOfTheFindingsOfAPassThatFailed) {
    const report::Report report{
        .findings = {{FindingCode::card_changed, Severity::warning, "a was on nvidia:1"}},
        .error = Error{Failure::io, "the disk is full"}};
    commands::News news;
    const std::vector<Event> events = news.of(report);
    ASSERT_EQ(events.size(), 2U);
    EXPECT_EQ(events[0].kind, EventKind::failure);
    EXPECT_EQ(events[1].message, "a was on nvidia:1");
    EXPECT_TRUE(news.of(report).empty());
}

TEST(Commands, SayThatAFolderHasGone) {
    for (const commands::Command command :
         {commands::status, commands::probe, commands::fix, commands::undo, commands::history}) {
        Machine host;
        std::filesystem::remove_all(host.boinc.data_dir());
        EXPECT_EQ(host.run(command).error.value().failure(), Failure::no_data);
    }
}

TEST(Commands, ProtectTheTasksThoughTheRecordsAreJunk) {
    Trial host{a_fix};
    std::filesystem::create_directory(host.boinc.data_dir() / "retime");
    std::ofstream{host.boinc.data_dir() / "retime/retime.db"} << std::string(8192, 'x');
    const report::Report report = host.run(commands::fix);
    EXPECT_FALSE(report.error);
    EXPECT_EQ(std::ranges::count(report.findings, FindingCode::records_damaged, &Finding::code), 1);
    EXPECT_TRUE(is_fixed(host));
    host.expect_as_it_began();
}

// A script may give one list of options to every command.
TEST(Commands, TakeEveryOptionThatTheFirstReleaseTook) {
    const std::string shared =
        " --json --quiet --dry-run --force --detailed-exit-code --config /dev/null --data-dir /d "
        "--all --speed nvidia:0=1 --headroom 9 --min-headroom 2 --max-loss 1 --wait 1 --horizon 1 "
        "--allow-card-change --stop-command a --start-command b --probe-dir /p --probe-timeout 1";
    for (const char* own :
         {"status", "probe --include-cpu", "fix", "undo", "watch", "history --svg f",
          "doctor --apply", "move --project p --app a --from f --to t --count 1 --match m --yes",
          "config"}) {
        std::istringstream line{own + shared};
        const std::vector<std::string> words{std::istream_iterator<std::string>{line}, {}};
        EXPECT_NO_THROW(cli::parse(words)) << own;
    }
}

TEST(Commands, RefuseASpeedForNoCardOnlyWhereSpeedsMatter) {
    Machine host;
    host.options.speeds.given = {{{Vendor::nvidia, 5}, Flops{giga}}};
    for (const commands::Command command : {commands::history, commands::undo}) {
        EXPECT_FALSE(host.run(command).error);
    }
    for (const report::Report& report :
         {host.run(commands::status), host.run(commands::fix), host.watch_for(1min)}) {
        EXPECT_EQ(report.error.value().failure(), Failure::usage);
    }
}

// The second client sees only the slow card, as under CUDA_VISIBLE_DEVICES, and so calls it 0.
struct TwoClients : Machine {
    static Host with_the_slow_card_alone() {
        Host host = fake::two_card_host();
        host.cards = {host.cards.back()};
        host.cards.front().id = fake::fast_card;
        return host;
    }

    std::vector<report::Report> run_on_both(commands::Command command) {
        const auto client_in = [&](const os::Path& folder, const client::ServiceCommands&) {
            return std::make_unique<fake::FakeClient>(folder == other.data_dir() ? other : boinc);
        };
        options.clients.all = true;
        return multi::run_in({boinc.data_dir(), other.data_dir()}, {}, command,
                             {client_in, prober, clock, events}, options);
    }

    fake::FakeBoinc other{clock, with_the_slow_card_alone()};
};

TEST(SeveralClients, ASpeedFollowsTheCardWhateverItsNumber) {
    TwoClients host;
    host.options.speeds.given = {{fake::slow_card, Flops{42 * giga}}};
    const report::Device card = host.run_on_both(commands::status).back().devices.at(0);
    EXPECT_EQ(card.id, "nvidia:0");
    EXPECT_EQ(card.speed.value().fp32, Flops{42 * giga});
}

TEST(SeveralClients, ASpeedIsRefusedForANumberThatMeansTwoCards) {
    TwoClients host;
    host.options.speeds.given = {{fake::fast_card, Flops{42 * giga}}};
    EXPECT_EQ(testing::failure_of([&] { host.run_on_both(commands::fix); }),
              "64: a speed is given for nvidia:0, but that is not the same card in every client");
}

TEST(SeveralClients, ASharedCardIsMeasuredOnce) {
    TwoClients host;
    const report::Device card = host.run_on_both(commands::probe).back().devices.at(0);
    EXPECT_EQ(card.speed.value().fp32, fake::server_flops);
    EXPECT_EQ(host.prober.measurements, 2);
}

}  // namespace
}  // namespace retime::trials
