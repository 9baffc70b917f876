// Learning how often tasks checkpoint, from readings that show only the latest checkpoint.
#include <gtest/gtest.h>

#include "hosts.hpp"
#include "retime/plan/decide.hpp"

namespace retime::checkpoints {
namespace {

using namespace std::chrono_literals;

struct Watched : testing::Scene {
    // The task's progress, once it has been seen like this.
    const Progress& see(std::size_t index, Seconds elapsed, Seconds saved, int card = 0) {
        Task& task = project().tasks[index];
        task.progress = {.elapsed = elapsed, .saved = saved, .card = card};
        task.progress->in_this_process = elapsed;
        plan::learn_checkpoints(host, records);
        project().runs = {{.task = task.name, .elapsed = elapsed}};
        return *task.progress;
    }

    CheckpointRecords records;
};

TEST(Checkpoints, HaveNoPeriodUntilOneIsSeen) {
    Watched scene;
    EXPECT_FALSE(scene.see(0, 500s, 0s).checkpoint_period);
}

TEST(Checkpoints, AreSureOfAPeriodThatWasMostlyWatched) {
    Watched scene;
    scene.see(0, 300s, 260s);
    scene.see(0, 450s, 260s);
    const Progress& progress = scene.see(0, 570s, 520s);
    EXPECT_EQ(progress.checkpoint_period, 260s);
    EXPECT_TRUE(progress.checkpoint_period_is_sure);
}

TEST(Checkpoints, DoubtAGapThatMayHoldSeveral) {
    Watched scene;
    scene.see(0, 610s, 600s);
    const Progress& progress = scene.see(0, 730s, 720s);
    EXPECT_EQ(progress.checkpoint_period, 120s);
    EXPECT_FALSE(progress.checkpoint_period_is_sure);
}

TEST(Checkpoints, PassToTheNextTaskOnTheSameCardOnly) {
    for (const int card : {0, 1}) {
        Watched scene;
        testing::add_task(scene.project(), 100, 1000);
        scene.see(0, 250s, 0s);
        scene.see(0, 270s, 260s);
        scene.project().tasks[0].finished = true;
        EXPECT_EQ(scene.see(1, 5s, 0s, card).checkpoint_period,
                  card == 0 ? std::optional{Seconds{260}} : std::nullopt);
    }
}

TEST(Checkpoints, KeepOneRecordOfAKindHoweverManyTasksEnd) {
    Watched scene;
    for (std::size_t task = 0; task < 20; ++task) {
        testing::add_task(scene.project(), 100, 1000);
        scene.see(task, 70s, 60s);
        scene.project().tasks[task].finished = true;
    }
    EXPECT_EQ(scene.records.size(), 1U);
}

}  // namespace
}  // namespace retime::checkpoints
