// `setup`, with a stand-in for the watcher's systemd unit; and the dead ends beside it.
#include "retime/commands/setup.hpp"

#include <gtest/gtest.h>

#include "fake/machine.hpp"
#include "retime/os/lock.hpp"

namespace retime::setting_up {
namespace {

using namespace std::chrono_literals;
using State = client::WatcherService::State;

// As with a real unit, `start` succeeds whether or not the watcher then finds the client, and the
// first check comes some seconds later.
struct NewHost : fake::Machine, client::WatcherService {
    explicit NewHost(fake::CheckpointHabit checkpoints = {}) {
        for (const char* name : {"a", "b"}) {
            fake::NewTask task = fake::task_of(name, 5h, 1000h);
            task.job.checkpoints = checkpoints;
            add(task);
        }
        boinc.start();
        clock.advance(10min);
    }

    State state() override { return unit; }
    bool is_ours_to_change() const override { return is_root; }

    void turn_on() override {
        ++turned_on;
        unit = State::on;
        if (!watcher_finds_the_client) return;
        show_a_watcher({});
        clock.after(5s, [&] { show_a_watcher(clock.now()); });
    }

    void show_a_watcher(WallTime last_check) {
        heartbeat = os::show_heartbeat(boinc.data_dir(), {4242, last_check});
    }

    report::Report set_up() {
        const auto run_on_each = [&](commands::Command command, const commands::Options& chosen) {
            const commands::Options usual = std::exchange(options, chosen);
            std::vector reports{run(command)};
            options = usual;
            return reports;
        };
        const commands::Options given = options;
        report::Report report =
            commands::setup({run_on_each, *this, clock, events, passing}, given).front();
        report.command = "setup";
        return report;
    }

    State unit = State::off;
    bool is_root = true;
    bool watcher_finds_the_client = true;
    std::set<std::string> passing;
    int turned_on = 0;
    os::Descriptor heartbeat;
};

// On one line, wherever the page broke it.
std::string all_text_of(const report::Report& report) {
    std::string text = to_text(report) + (report.error ? report::error_text(*report.error) : "");
    for (std::size_t at = text.find("\n  "); at != std::string::npos; at = text.find("\n  ")) {
        text.erase(at, 2);
    }
    return text;
}

void expect_refusal(const report::Report& report, std::string_view words) {
    ASSERT_TRUE(report.error && report.protection) << all_text_of(report);
    EXPECT_EQ(report.error->failure(), Failure::unavailable);
    EXPECT_FALSE(report.protection->is_protected());
    EXPECT_TRUE(contains(all_text_of(report), words)) << all_text_of(report);
}

bool has(const report::Report& report, FindingCode code) {
    return std::ranges::count(report.findings, code, &Finding::code) > 0;
}

TEST(SetupCommand, MeasuresTurnsOnTheWatcherAndIsSafeToRepeat) {
    NewHost host;
    const report::Report first = host.set_up();
    const report::Report second = host.set_up();

    for (const report::Report* report : {&first, &second}) {
        ASSERT_FALSE(report->error) << all_text_of(*report);
        EXPECT_TRUE(report->protection && report->protection->is_protected());
        EXPECT_TRUE(contains(to_text(*report), "\nThis host is protected."));
    }
    EXPECT_TRUE(first.changed);
    EXPECT_FALSE(second.changed);
    EXPECT_EQ(host.turned_on, 1);
    EXPECT_EQ(host.prober.measurements, 2);
    EXPECT_EQ(host.prober.measurements_while_busy, 0);
}

TEST(SetupCommand, AClientThatIsSilentUnderAWatcherIsLeftForStatusToJudge) {
    NewHost host;
    ASSERT_FALSE(host.set_up().error);
    host.boinc.settings.answers_rpc = false;

    const report::Report report = host.set_up();

    expect_refusal(report, "BOINC does not answer");
    EXPECT_FALSE(contains(all_text_of(report), "cannot be restarted safely"));
}

TEST(SetupCommand, ADryRunOnlyTells) {
    NewHost host;
    host.options.dry_run = true;
    const report::Report report = host.set_up();

    EXPECT_FALSE(report.error || report.changed);
    EXPECT_TRUE(report.would_change());
    EXPECT_TRUE(contains(to_text(report), "to measure 2 cards.\nWould turn on the watcher"));
    EXPECT_EQ(host.turned_on + host.prober.measurements, 0);
}

TEST(SetupCommand, SaysWhatToTypeWhereTheServiceCannotBeHad) {
    for (const auto& [state, words] : {std::pair{State::no_systemd, "boinc-retime watch --quiet"},
                                       {State::not_installed, "Install the .deb"},
                                       {State::masked, "systemctl unmask"}}) {
        NewHost host;
        host.unit = state;
        expect_refusal(host.set_up(), words);
        EXPECT_EQ(host.turned_on, 0);
    }
    NewHost owners;
    owners.is_root = false;
    expect_refusal(owners.set_up(), "Run: sudo boinc-retime setup");
}

TEST(SetupCommand, AWatcherThatWasStartedByHandGetsNoRival) {
    NewHost host;
    host.show_a_watcher(host.clock.now());

    EXPECT_FALSE(host.set_up().error);
    EXPECT_EQ(host.turned_on, 0);
}

TEST(SetupCommand, AServiceThatIsOnButWatchesNothingIsNoAllClear) {
    NewHost host;
    host.watcher_finds_the_client = false;

    expect_refusal(host.set_up(), "journalctl -u boinc-retime-watch");
}

TEST(SetupCommand, OptionsThatTheWatcherWouldLackAreNamed) {
    NewHost host;
    host.passing = {"stop-command", "start-command"};
    expect_refusal(host.set_up(), "Put both into /etc/boinc-retime.conf");
    EXPECT_EQ(host.turned_on, 0);

    host.passing = {"headroom"};
    EXPECT_TRUE(has(host.set_up(), FindingCode::setting_not_kept));
    EXPECT_EQ(host.turned_on, 1);
}

TEST(SetupCommand, TasksThatCannotBePausedCostOnlyTheMeasurement) {
    NewHost host{fake::CheckpointHabit::never()};
    const report::Report report = host.set_up();

    EXPECT_FALSE(report.error) << all_text_of(report);
    EXPECT_TRUE(contains(to_text(report), "The cards were not measured")) << to_text(report);
    EXPECT_EQ(host.turned_on, 1);
    EXPECT_EQ(host.prober.measurements, 0);
}

TEST(UndoCommand, WarnsOnlyWhileAWatcherRuns) {
    NewHost host;
    EXPECT_FALSE(has(host.run(commands::undo), FindingCode::undo_will_not_last));
    host.show_a_watcher(host.clock.now());
    EXPECT_TRUE(has(host.run(commands::undo), FindingCode::undo_will_not_last));
}

}  // namespace
}  // namespace retime::setting_up
