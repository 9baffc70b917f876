#include "retime/store/store.hpp"

#include <gtest/gtest.h>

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
    store.cache_speed(fast, "card", speed, today);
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
    store::Store store{folder};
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
    store::Store store{folder.path()};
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
    store::Store store{folder.path()};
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
    store::Store store{folder.path()};
    EXPECT_FALSE(store.open_journal() || store.last_restart() || store.cached_speed("card"));
    EXPECT_FALSE(store.last_success() || store.restart_count() > 0 || !store.added_rules().empty());
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Store, CountsOnlyOutagesThatRestartedTheClient) {
    const Scratch folder;
    store::Store store{folder.path()};
    store.close_journal(std::nullopt);
    EXPECT_EQ(store.restart_count(), 0U);
    store.close_journal(today);
    store.close_journal(today);
    EXPECT_EQ(store.restart_count(), 2U);
}

TEST(Store, RecordsASuccessEveryTenMinutesOrWhenTheClockGoesBack) {
    const Scratch folder;
    store::Store store{folder.path()};
    for (const auto& [now, recorded] : {std::pair{0, 0}, {599, 0}, {600, 600}, {30, 30}}) {
        store.record_success(today + Seconds{now});
        EXPECT_EQ(store.last_success(), today + Seconds{recorded});
    }
}

TEST(Store, ANewDriverReplacesACardsSpeed) {
    const Scratch folder;
    store::Store store{folder.path()};
    store.cache_speed(fast, "old", given(1), today);
    store.cache_speed(fast, "new", given(2), today);
    EXPECT_FALSE(store.cached_speed("old"));
    EXPECT_EQ(store.cached_speed("new").value().fp32, Flops{2 * giga});
}

TEST(Store, RefusesJunkAndLaterFormats) {
    const Scratch folder;
    const auto failure_on = [&](const std::string& bytes) {
        folder.write("retime/retime.db", bytes);
        return failure_of([&] { const store::Store store{folder.path()}; });
    };
    EXPECT_TRUE(failure_on(std::string(4096, 'x')).starts_with("65: "));

    constexpr std::size_t user_version_byte = 63;
    std::string later =
        os::read_file(os::Path{STORE_FIXTURES} / "format-1.db", os::mebibyte).value().text;
    later[user_version_byte] = 99;
    EXPECT_TRUE(contains(failure_on(later), "from a later release"));
}

TEST(Store, KeepsTheNewestFiveBackupsOfEachFile) {
    const Scratch folder;
    store::Store store{folder.path()};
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
