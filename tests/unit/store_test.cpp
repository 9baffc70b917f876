#include "retime/store/store.hpp"

#include <gtest/gtest.h>
#include <sqlite3.h>

#include "hosts.hpp"
#include "retime/model/text.hpp"
#include "scratch.hpp"

namespace retime::testing::store_test {
namespace {

const TaskId latin1_task{"http://a/", "t\xe9"};
const ValueId some_bound{Field::bound, latin1_task.project, latin1_task.name};
const std::vector<std::string> some_rules{"z <\xe9>\n", "", "a", "a"};

TaskRun some_run(const std::string& task, CardId card, WallTime seen) {
    return {task,          "key",       "label", card,        "name", Ops{1e12},
            Seconds{1000}, Seconds{90}, 0.5,     Seconds{80}, true,   TaskOutcome::timed_out,
            seen};
}

// What every file under stores/ holds, each as its release wrote it.
void fill(store::Store& store) {
    Speed speed = measured(900, 70, 100);
    speed.backend = "cuda";
    store.cache_speed("nvidia:0", "card", speed, today);
    EditHistory edit_history;
    edit_history.add(some_bound, {1e13, 7e13, today});
    store.replace_edit_history(edit_history);
    store.close_journal(today);
    store.record_success(today + Seconds{1});
    store.replace_added_rules({"replaced"});
    store.replace_added_rules(some_rules);
    store.keep_runs({{latin1_task.project, some_run(latin1_task.name, fast, today)}}, 1);
    store.write_journal(
        {RestartState::stopping,
         {42, "boot+7"},
         {ServiceKind::user_unit,
          "boinc.service",
          {"/usr/bin/boinc", {"boinc", "--daemon"}, {"A=1"}, "out", "err", 10, 3, 027, {1}}},
         today,
         Seconds{30},
         {{Activity::network, RunMode::never, today}},
         {{{{latin1_task, "app", Vendor::amd, 0.5, {1}}}, {slow}}},
         {latin1_task}});
}

void expect_filled(const os::Path& folder) {
    store::Store store{folder, store::Access::read_only};
    EXPECT_EQ(store.cached_speed("card").value().fp64, Flops{70 * giga});
    EXPECT_EQ(store.edit_history().original_of(some_bound, 7e13), 1e13);
    EXPECT_EQ(store.last_restart(), today);
    EXPECT_EQ(store.restart_count(), 1U);
    EXPECT_EQ(store.last_success(), today + Seconds{1});
    EXPECT_EQ(store.added_rules(), some_rules);
    const TaskRun run = store.runs_of(latin1_task.project).at(0);
    EXPECT_TRUE(run.task == latin1_task.name && run.card == fast &&
                run.outcome == TaskOutcome::timed_out && run.has_checkpointed);
    EXPECT_EQ(run.fraction_done_at, Seconds{80});
    const Journal journal = store.open_journal().value();
    EXPECT_EQ(journal.state, RestartState::stopping);
    EXPECT_EQ(journal.client, (ProcessId{42, "boot+7"}));
    EXPECT_EQ(journal.service.kind, ServiceKind::user_unit);
    EXPECT_EQ(journal.service.launch.arguments.at(1), "--daemon");
    EXPECT_EQ(journal.snoozes.at(0).activity, Activity::network);
    EXPECT_EQ(journal.resume_order.at(0).assignments.at(0).vendor, Vendor::amd);
    EXPECT_EQ(journal.resume_order.at(0).excluded_gpus, std::vector{slow});
    EXPECT_EQ(journal.suspended_by_us, std::vector{latin1_task});
}

TEST(Store, KeepsWhatItIsGiven) {
    const Scratch folder;
    store::Store store{folder.path(), store::Access::read_write};
    fill(store);
    expect_filled(folder.path());
    if (const char* keep = std::getenv("RETIME_KEEP_STORE")) {
        std::filesystem::copy(folder.path() / "retime/retime.db", keep);
    }
}

TEST(Store, OpensEveryReleasedFormatWhole) {
    const auto files = os::entries_of(STORE_FIXTURES);
    ASSERT_FALSE(files.empty());
    for (const os::Path& file : files) {
        const Scratch folder;
        folder.write("retime/retime.db", os::read_file(file, os::mebibyte).value().text);
        expect_filled(folder.path());
    }
}

TEST(Store, KeepsOnlyTheNewestRunsOfEachCard) {
    const Scratch folder;
    store::Store store{folder.path(), store::Access::read_write};
    store.keep_runs({{"p", some_run("s", slow, today)}}, 3);
    for (int i = 1; i <= 5; ++i) {
        store.keep_runs({{"p", some_run(std::to_string(i), fast, today + Seconds{i})}}, 3);
    }
    std::string kept;
    for (const retime::TaskRun& run : store.runs_of("p")) kept += run.task;
    EXPECT_EQ(kept, "s345");
}

TEST(Store, ReadingCreatesNothing) {
    const Scratch folder;
    store::Store store{folder.path(), store::Access::read_write};
    EXPECT_FALSE(store.open_journal() || store.last_restart() || store.cached_speed("card"));
    EXPECT_FALSE(store.last_success() || store.restart_count() > 0 || !store.added_rules().empty());
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Store, CountsOnlyRestartsThatStoppedTheClient) {
    const Scratch folder;
    store::Store store{folder.path(), store::Access::read_write};
    store.close_journal(std::nullopt);
    EXPECT_EQ(store.restart_count(), 0U);
    store.close_journal(today);
    store.close_journal(today);
    EXPECT_EQ(store.restart_count(), 2U);
}

TEST(Store, RecordsASuccessEveryTenMinutesOrWhenTheClockGoesBack) {
    const Scratch folder;
    store::Store store{folder.path(), store::Access::read_write};
    for (const auto& [now, recorded] : {std::pair{0, 0}, {599, 0}, {600, 600}, {30, 30}}) {
        store.record_success(today + Seconds{now});
        EXPECT_EQ(store.last_success(), today + Seconds{recorded});
    }
}

TEST(Store, ANewDriverReplacesACardsSpeed) {
    const Scratch folder;
    store::Store store{folder.path(), store::Access::read_write};
    store.cache_speed("nvidia:0", "old", given(1), today);
    store.cache_speed("nvidia:0", "new", given(2), today);
    EXPECT_FALSE(store.cached_speed("old"));
    EXPECT_EQ(store.cached_speed("new").value().fp32, Flops{2 * giga});
}

// A data folder with the store that release 0.1.0 wrote.
class StoreFile : public ::testing::Test {
protected:
    static constexpr std::size_t page = 4096;

    StoreFile() { put(sound); }
    void put(const std::string& bytes) const { folder.write("retime/retime.db", bytes); }
    std::string bytes_of(const std::string& name) const {
        return os::read_file(folder.path() / "retime" / name, os::mebibyte).value().text;
    }
    void run_sql(const char* sql) const {
        sqlite3* database = nullptr;
        sqlite3_open((folder.path() / "retime/retime.db").c_str(), &database);
        EXPECT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
        sqlite3_close(database);
    }
    store::Store reader() const { return {folder.path(), store::Access::read_only}; }
    store::Store writer() const { return {folder.path(), store::Access::read_write}; }

    // What the user hears, once everything has been read.
    static std::string findings_of(store::Store&& store) {
        store.cached_speed("card");
        store.edit_history();
        store.runs_of(latin1_task.project);
        store.open_journal();
        store.restart_count();
        store.last_success();
        store.added_rules();
        std::string text;
        for (const Finding& finding : store.findings()) {
            text += std::string{to_string(finding.code)} + ": " + finding.message + finding.remedy;
        }
        return text;
    }

    const Scratch folder;
    const std::string sound =
        os::read_file(os::Path{STORE_FIXTURES} / "format-1.db", os::mebibyte).value().text;
};

TEST_F(StoreFile, ASoundOneHasNothingToSayAndIsWrittenOnlyOnce) {
    EXPECT_EQ(findings_of(reader()), "");
    EXPECT_EQ(findings_of(writer()), "");
    const std::string with_additions = bytes_of("retime.db");
    writer();
    EXPECT_EQ(bytes_of("retime.db"), with_additions);
    expect_filled(folder.path());
}

TEST_F(StoreFile, AReaderChangesOnlyItsCopy) {
    store::Store store = reader();
    store.close_journal(today);
    store.back_up("state", "x", today);
    EXPECT_EQ(store.restart_count(), 2U);
    EXPECT_EQ(bytes_of("retime.db"), sound);
    EXPECT_EQ(os::entries_of(folder.path() / "retime").size(), 1U);
}

TEST_F(StoreFile, ALaterFormatIsRefusedAndKept) {
    run_sql("PRAGMA user_version = 99");
    const std::string later = bytes_of("retime.db");
    for (const std::string& failure :
         {failure_of([&] { reader(); }), failure_of([&] { writer(); })}) {
        EXPECT_TRUE(failure.starts_with("65: ") && contains(failure, "later release")) << failure;
    }
    EXPECT_EQ(bytes_of("retime.db"), later);
}

TEST_F(StoreFile, AnImpossibleSpeedIsSkipped) {
    run_sql("UPDATE speeds SET fp32 = -1");
    EXPECT_FALSE(writer().cached_speed("card"));
    EXPECT_EQ(findings_of(writer()), "");
}

TEST_F(StoreFile, JunkIsSetAsideByTheWriterAlone) {
    for (const std::string& junk : {std::string{}, std::string(sound.size(), '\0'),
                                    std::string(page, 'x'), sound.substr(0, 50)}) {
        put(junk);
        EXPECT_TRUE(findings_of(reader()).starts_with("records-damaged"));
        EXPECT_EQ(bytes_of("retime.db"), junk);

        const std::string said = findings_of(writer());
        EXPECT_TRUE(contains(said, "may still be suspended") && contains(said, "Resume")) << said;
        EXPECT_EQ(bytes_of("retime.db.damaged"), junk);
        EXPECT_EQ(findings_of(writer()), "");
    }
}

TEST_F(StoreFile, TheJournalOutlivesDamageToAnyOtherTable) {
    int journals_lost = 0;
    for (std::size_t start = page; start < sound.size(); start += page) {
        put(std::string{sound}.replace(start, page, page, '\xff'));
        const std::string said = findings_of(writer());
        const bool is_lost = !reader().open_journal();
        EXPECT_EQ(is_lost, contains(said, "may still be suspended")) << start;
        journals_lost += is_lost ? 1 : 0;
        store::Store store = writer();
        fill(store);
        EXPECT_EQ(reader().added_rules(), some_rules);
    }
    EXPECT_EQ(journals_lost, 1);
}

TEST_F(StoreFile, TheJournalOutlivesACutAfterIt) {
    put(sound.substr(0, 6 * page + 1));
    const std::string said = findings_of(writer());
    EXPECT_TRUE(contains(said, "run times") && !contains(said, "suspended")) << said;
    EXPECT_EQ(reader().open_journal().value().suspended_by_us, std::vector{latin1_task});
}

TEST_F(StoreFile, ABadJournalLosesNothingElse) {
    run_sql("UPDATE journal SET cbor = 'nonsense'");
    EXPECT_TRUE(contains(findings_of(writer()), "Lost: the record of any unfinished restart"));
    EXPECT_EQ(reader().added_rules(), some_rules);
    EXPECT_EQ(reader().edit_history().original_of(some_bound, 7e13), 1e13);
}

TEST_F(StoreFile, ALostJournalIsRememberedUntilNoTaskIsSuspended) {
    Host host;
    bool& suspended = host.projects.emplace_back().tasks.emplace_back().suspended;
    suspended = true;
    EXPECT_FALSE(writer().check_suspensions(host));
    put("junk");
    writer();
    EXPECT_TRUE(reader().check_suspensions(host));
    suspended = false;
    EXPECT_FALSE(writer().check_suspensions(host));
    suspended = true;
    EXPECT_FALSE(reader().check_suspensions(host));
}

TEST_F(StoreFile, OnlyTheWriterRollsBackWhatADeadRunLeft) {
    const os::Path file = folder.path() / "retime/retime.db";
    sqlite3* database = nullptr;
    sqlite3_open(file.c_str(), &database);
    sqlite3_exec(database, "BEGIN; DELETE FROM journal", nullptr, nullptr, nullptr);
    sqlite3_db_cacheflush(database);
    const std::string torn = bytes_of("retime.db");
    const std::string rollback = bytes_of("retime.db-journal");
    sqlite3_close(database);
    put(torn);
    folder.write("retime/retime.db-journal", rollback);

    EXPECT_TRUE(findings_of(reader()).starts_with("records-unreadable"));
    EXPECT_EQ(bytes_of("retime.db"), torn);
    EXPECT_EQ(findings_of(writer()), "");
    expect_filled(folder.path());
}

TEST(Store, KeepsTheNewestFiveBackupsOfEachFile) {
    const Scratch folder;
    store::Store store{folder.path(), store::Access::read_write};
    store.back_up("state.other", "x", today);
    for (int i = 0; i < 8; ++i) store.back_up("state", std::to_string(i), today + Seconds{i});
    std::string kept;
    for (const os::Path& file : os::entries_of(folder.path() / "retime")) {
        kept += os::read_file(file, 1).value().text;
    }
    std::ranges::sort(kept);
    EXPECT_EQ(kept, "34567x");
}

}  // namespace
}  // namespace retime::testing::store_test
