// The log, and the command that is told of its events.
#include <gtest/gtest.h>
#include <sqlite3.h>

#include <fstream>

#include "fake/machine.hpp"
#include "retime/commands/event_log.hpp"
#include "retime/os/lock.hpp"
#include "retime/store/store.hpp"
#include "retime/watch/notifier.hpp"

namespace retime::event_log {
namespace {

using namespace std::chrono_literals;

std::string text_of(const os::Path& file) {
    return os::read_file(file, os::mebibyte).value().text;
}

std::vector<std::string> messages_of(const std::vector<Event>& events,
                                     std::optional<EventKind> kind = {}) {
    std::vector<std::string> messages;
    for (const Event& event : events) {
        if (event.kind == kind.value_or(event.kind)) messages.push_back(event.message);
    }
    return messages;
}

// The slow card gets "victim", which needs 7,000 s there and has 3,000 s.
struct HostWithAVictim : fake::Machine {
    HostWithAVictim() {
        add(fake::task_of("neighbour", 5h, 1000h));
        add(fake::task_of("victim", 1000s, 3000s));
        boinc.start();
        clock.advance(150s);
    }

    std::vector<Event> log() { return run(commands::log).events; }

    std::ptrdiff_t count(EventKind kind, std::string_view code) {
        return std::ranges::count_if(
            log(), [&](const Event& event) { return event.kind == kind && event.code == code; });
    }
};

TEST(EventLog, TellsOfARescueFromStartToEndAndNotifiesEachEventOnce) {
    HostWithAVictim host;
    const WallTime start = host.clock.now();

    host.watch_for(2h);

    const std::vector<Event> log = host.log();
    const auto restarts = messages_of(log, EventKind::restart);
    ASSERT_EQ(restarts.size(), 1U);
    EXPECT_TRUE(contains(restarts[0], "to protect 1 task, discarding ")) << restarts[0];
    EXPECT_EQ(messages_of(log, EventKind::saved),
              std::vector<std::string>{
                  "victim finished after 117 min; BOINC would have aborted it after 50 min"});
    EXPECT_TRUE(std::ranges::is_sorted(log, {}, &Event::time));
    EXPECT_EQ(log.front().time, start);
    EXPECT_TRUE(log.back().message.starts_with("the watcher has stopped"));
    EXPECT_EQ(messages_of(host.events.notified), messages_of(log));
    EXPECT_LE(log.size(), 12U) << "nothing is told while things stay as they are";
}

TEST(EventLog, AFindingComesAndGoesOnceThoughTheWatcherIsRestartedMeanwhile) {
    HostWithAVictim host;
    host.run(commands::fix);
    host.options.policy.projects.emplace_back().project = "http://unknown.example/";

    host.watch_for(10min);
    host.watch_for(10min);
    EXPECT_EQ(host.count(EventKind::finding, "setting-unmatched"), 1);
    EXPECT_EQ(host.count(EventKind::cleared, "setting-unmatched"), 0);

    host.options.policy.projects.clear();
    host.watch_for(10min);
    EXPECT_EQ(host.count(EventKind::cleared, "setting-unmatched"), 1);
}

TEST(EventLog, FixAndUndoLogTheirRestartsAndNothingWhenIdle) {
    HostWithAVictim host;
    host.options.dry_run = true;
    host.run(commands::fix);
    EXPECT_TRUE(host.log().empty() && host.events.notified.empty());

    host.options.dry_run = false;
    host.run(commands::fix);
    host.run(commands::fix);

    EXPECT_EQ(host.log().size(), 1U);
    host.add(fake::task_of("later", 1000s, 3000s));
    host.clock.advance(2min);
    host.run(commands::fix);
    host.run(commands::undo);
    EXPECT_EQ(messages_of(host.log(), EventKind::restart).size(),
              static_cast<std::size_t>(host.boinc.tally().starts - 1));
    EXPECT_EQ(host.log().size(), 3U);
}

TEST(EventLog, AScheduledFixTellsOfAFailureOnceAndOfItsEnd) {
    HostWithAVictim host;
    host.options.restart.horizon = 2000s;
    host.boinc.settings.answers_rpc = false;
    for (int run = 0; run < 3; ++run) {
        ASSERT_TRUE(host.run(commands::fix).error);
        host.clock.advance(3min);
    }
    EXPECT_EQ(messages_of(host.log(), EventKind::failure).size(), 1U);

    host.boinc.settings.answers_rpc = true;
    host.run(commands::fix);

    const std::string failure = messages_of(host.log(), EventKind::failure).at(0);
    EXPECT_EQ(std::ranges::count(host.log(), "no longer so: " + failure, &Event::message), 1);
}

TEST(Lock, IsAwaitedForAWatchersPassButNotForARestart) {
    for (const Seconds held_for : {2s, 60s}) {
        HostWithAVictim host;
        auto lock = os::lock_folder(host.boinc.data_dir());
        host.clock.after(held_for, [&] { lock.reset(); });
        EXPECT_EQ(host.run(commands::fix).error.has_value(), held_for > 2s);
    }
}

TEST(EventLog, AnotherRunsLockIsNoEvent) {
    HostWithAVictim host;
    host.run(commands::fix);
    std::optional<os::Descriptor> lock;
    host.clock.after(1min, [&] { lock = os::lock_folder(host.boinc.data_dir()); });
    host.clock.after(5min, [&] { lock.reset(); });

    host.watch_for(10min);

    EXPECT_EQ(host.events.count(EventKind::waiting, "lock"), 1);
    EXPECT_TRUE(messages_of(host.log(), EventKind::failure).empty());
}

TEST(EventLog, AnIdleCardIsLoggedUnlessTheUserChoseThePause) {
    HostWithAVictim host;
    fake::FakeClient client{host.boinc};
    const commands::Context context{client, host.prober, host.clock, host.events};
    commands::EventLog log{context, host.options};
    for (const Severity severity : {Severity::info, Severity::warning}) {
        const report::Report report{.findings = {{FindingCode::card_idle, severity, "idle"}}};
        log.add(&report);
        EXPECT_EQ(host.count(EventKind::finding, "card-idle"), severity == Severity::info ? 0 : 1);
    }
}

TEST(EventLog, IsBoundedAndSavedTasksPushOutNothingElse) {
    const testing::Scratch folder{"/dev/shm"};
    store::Store store{folder.path(), store::Access::read_write};
    store.log({{EventKind::restart, std::string(5000, 'x')}}, {});
    store.log(std::vector(1500, Event{EventKind::saved, "saved"}), {});

    EXPECT_EQ(store.events().size(), 1 + store::Store::most_saved_events);
    EXPECT_EQ(store.events().front().message.size(), 1000U);

    store.log(std::vector(1500, Event{EventKind::finding, "finding"}), {});
    store.log({{EventKind::status, "newest"}}, {});
    EXPECT_EQ(store.events().size(), store::Store::most_events);
    EXPECT_EQ(store.events().back().message, "newest");
}

// The first column of each row.
std::vector<std::string> query(const os::Path& file, const char* sql) {
    std::vector<std::string> rows;
    sqlite3* database = nullptr;
    sqlite3_open_v2(file.c_str(), &database, SQLITE_OPEN_READONLY, nullptr);
    const auto add = [](void* to, int, char** values, char**) {
        static_cast<std::vector<std::string>*>(to)->emplace_back(values[0]);
        return 0;
    };
    EXPECT_EQ(sqlite3_exec(database, sql, add, &rows, nullptr), SQLITE_OK);
    sqlite3_close(database);
    return rows;
}

TEST(EventLog, OnlyTheLocksHolderAddsItsTablesToAStoreOfTheFirstRelease) {
    HostWithAVictim host;
    const os::Path file = host.boinc.data_dir() / "retime/retime.db";
    const std::string released = text_of(STORE_FIXTURES "/format-1.db");
    std::filesystem::create_directory(file.parent_path());
    std::ofstream{file, std::ios::binary} << released;

    for (const commands::Command command : {commands::status, commands::log, commands::history}) {
        EXPECT_FALSE(host.run(command).error);
    }
    {
        const auto lock = os::lock_folder(host.boinc.data_dir());
        EXPECT_EQ(host.run(commands::fix).error.value().failure(), Failure::deferred);
    }
    EXPECT_TRUE(text_of(file) == released);

    host.run(commands::fix);
    EXPECT_FALSE(host.log().empty());
    EXPECT_GE(host.run(commands::status).restart_stats.value().restarts, 2U);
    EXPECT_EQ(query(file, "PRAGMA user_version").at(0), "1") << "so that release can still open it";

    const std::string manual = text_of(SAMPLE_FOLDER "/../../docs/files.md");
    for (const auto& table : query(file, "SELECT name FROM sqlite_master WHERE type = 'table'")) {
        EXPECT_TRUE(contains(manual, '`' + table + '`')) << table << " is not in docs/files.md";
    }
}

struct Notifying : ::testing::Test {
    watch::Notifier notifier(const std::string& command, Seconds patience = 60s) {
        return {shown, "cd " + shell_word(folder.path().native()) + "; " + command, patience};
    }

    fake::RecordedEvents shown;
    testing::Scratch folder;
};

TEST_F(Notifying, EachEventIsOneLineOfInputInOrderAndNeverPartOfTheCommand) {
    watch::Notifier events = notifier("cat >> lines; echo $# >> rest; env >> rest");

    events.notify({EventKind::restart, "$(touch made)\n'`\xff"});
    events.notify({EventKind::saved, "second"});
    events.finish_deliveries();

    const std::string lines = text_of(folder.path() / "lines");
    EXPECT_EQ(std::ranges::count(lines, '\n'), 2);
    EXPECT_LT(lines.find(R"x("event":"restart","message":"$(touch made)\n'`\ufffd")x"),
              lines.find("second"));
    const std::string rest = text_of(folder.path() / "rest");
    EXPECT_TRUE(rest.starts_with("0\n") && !contains(rest, "touch made"));
    EXPECT_FALSE(os::name_exists(folder.path() / "made") || events.delivery_failure());
}

TEST_F(Notifying, AFailureIsNamedWithoutTheCommandUntilTheNextSuccess) {
    watch::Notifier events = notifier("grep -q good || { echo no relay >&2; exit 3; } # hunter2");

    events.notify({EventKind::status, "bad"});
    events.finish_deliveries();
    EXPECT_EQ(events.delivery_failure().value().message,
              "--notify-command exited with 3: no relay");

    events.notify({EventKind::status, "good"});
    events.finish_deliveries();
    EXPECT_FALSE(events.delivery_failure());
}

TEST_F(Notifying, ACommandThatHangsDelaysNoRescue) {
    HostWithAVictim host;
    watch::Notifier events = notifier("sleep 600", 0.3s);
    fake::FakeClient client{host.boinc};
    host.clock.interrupt_after(2h);

    watch::watch({client, host.prober, host.clock, events}, host.options);

    EXPECT_EQ(host.record_of("victim").end.value().exit_status, 0);
    EXPECT_EQ(events.delivery_failure().value().code, FindingCode::notify_failed);
}

}  // namespace
}  // namespace retime::event_log
