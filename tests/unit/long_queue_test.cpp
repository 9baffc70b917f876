// A restart keeps each task on its card, and adds few lines to the event log, however long the
// queue.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "fake/machine.hpp"

namespace retime::long_queue {
namespace {

using namespace std::chrono_literals;

const std::string other_url = "http://other.example/";

Host two_projects(double gpus) {
    Host host = fake::two_card_host();
    host.cards.push_back(host.cards.back());
    host.cards.back().id.device_num = 2;
    host.cards.back().pci = "0000:03:00";
    for (AppVersion& version : host.projects.front().versions) {
        if (version.resources.vendor) version.resources.gpus = gpus;
    }
    host.projects.push_back(host.projects.front());
    host.projects.back().url = other_url;
    return host;
}

// The running tasks are on cards that a plain start would not give them.
struct BusyHost : fake::Machine {
    BusyHost(const std::vector<std::string>& projects, std::size_t queued, double gpus = 1)
        : Machine{two_projects(gpus)} {
        for (std::size_t i = 0; i < projects.size(); ++i) {
            running.push_back({projects[i], fmt::format("running{}", i)});
        }
        std::for_each(running.rbegin(), running.rend(),
                      [&](const TaskId& id) { add_suspended(id); });
        for (std::size_t i = 0; i < queued; ++i) {
            waiting.push_back({i % 2 == 0 ? fake::project_url : other_url, fmt::format("q{}", i)});
            add_suspended(waiting.back(), i % 3 == 0 ? fake::sieve_on_gpu : fake::search_on_gpu);
        }
        boinc.start();
        clock.advance(2s);
        for (const TaskId& task : running) {
            boinc.set_suspended(task, false);
            clock.advance(2s);
        }
        for (const TaskId& task : waiting) boinc.set_suspended(task, false);
        clock.advance(10s);
        options.speeds.given = {{fake::fast_card, Flops{700 * giga}},
                                {fake::slow_card, Flops{100 * giga}},
                                {{Vendor::nvidia, 2}, Flops{100 * giga}}};
    }

    void add_suspended(const TaskId& id, std::size_t version = fake::search_on_gpu) {
        fake::NewTask task = fake::task_of(id.name, 1000s, 2000s, version);
        task.is_suspended = true;
        boinc.add_task(id.project, task);
    }

    void expect_as_before() {
        clock.advance(5s);
        for (const TaskId& task : running) {
            EXPECT_EQ(boinc.records().at(task).cards.size(), 1) << task.name;
        }
        for (const client::ActiveTask& task : boinc.active_tasks()) {
            EXPECT_TRUE(task.scheduled) << task.id.name;
        }
        EXPECT_EQ(boinc.active_tasks().size(), running.size());
        EXPECT_FALSE(boinc.staged_config);
        for (const Project& project : boinc.host().projects) {
            EXPECT_FALSE(project.suspended);
            EXPECT_TRUE(project.exclusions.empty());
            EXPECT_TRUE(std::ranges::none_of(project.tasks, &Task::suspended));
        }
    }

    std::ptrdiff_t lines_about_resuming_since(WallTime time) const {
        return std::ranges::count_if(boinc.log(), [&](const fake::LogLine& line) {
            return line.at >= time && line.text.ends_with("by user");
        });
    }

    std::vector<TaskId> running;
    std::vector<TaskId> waiting;
};

TEST(LongQueue, KeepsEveryCardAndLogsLittleWhoeverOwnsTheCards) {
    for (unsigned owners = 0; owners < 8; ++owners) {
        for (const double priority : {-1.0, 1.0}) {
            SCOPED_TRACE(fmt::format("owners {:03b}, priority {}", owners, priority));
            std::vector<std::string> projects;
            for (const unsigned card : {1U, 2U, 4U}) {
                projects.push_back((owners & card) != 0 ? other_url : fake::project_url);
            }
            BusyHost host{projects, 60};
            host.boinc.settings.priorities[other_url] = priority;
            const WallTime start = host.clock.now();

            EXPECT_TRUE(host.run(commands::fix).restarted);

            host.expect_as_before();
            EXPECT_LE(host.lines_about_resuming_since(start), 5);
        }
    }
}

TEST(LongQueue, KeepsSharedCardsWhoeverSharesThem) {
    std::mt19937 random{11};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same hosts each time
    for (int round = 0; round < 8; ++round) {
        SCOPED_TRACE(round);
        std::vector<std::string> projects(6, fake::project_url);
        for (std::string& project : projects) {
            if (round > 0 && random() % 3 == 0) project = other_url;
        }
        BusyHost host{projects, 40, 0.5};
        host.boinc.settings.priorities[other_url] = round % 2 == 0 ? 1 : -1;

        EXPECT_TRUE(host.run(commands::fix).restarted);

        host.expect_as_before();
    }
}

TEST(LongQueue, LeavesAProjectThatTheUserSuspended) {
    BusyHost host{std::vector(3, fake::project_url), 60};
    host.boinc.set_project_suspended(other_url, true);
    host.clock.advance(2s);
    const WallTime start = host.clock.now();

    EXPECT_TRUE(host.run(commands::fix).restarted);

    EXPECT_TRUE(host.boinc.host().projects.back().suspended);
    EXPECT_LE(host.lines_about_resuming_since(start), 3);
}

TEST(LongQueue, StartsNothingDuringASnooze) {
    BusyHost host{std::vector(3, fake::project_url), 60};
    host.boinc.set_mode(Activity::gpu, RunMode::never, 1h);
    host.clock.advance(5s);
    const WallTime start = host.clock.now();
    const Seconds busy = host.boinc.tally().busy;

    EXPECT_TRUE(host.run(commands::fix).restarted);

    host.clock.advance(1min);
    EXPECT_EQ(host.boinc.tally().busy, busy);
    EXPECT_LE(host.lines_about_resuming_since(start), 2);
    EXPECT_TRUE(std::ranges::none_of(host.boinc.host().projects, &Project::suspended));
}

TEST(LongQueue, DoesWithoutATemporaryConfigAtTheStart) {
    BusyHost host{std::vector(3, fake::project_url), 60};
    bool has_struck = false;
    host.on_call = [&](std::string_view call, fake::Moment moment) {
        if (call != "stage_config" || moment != fake::Moment::before) return;
        has_struck = true;
        throw Error(Failure::permission, "read-only");
    };

    EXPECT_TRUE(host.run(commands::fix).restarted);

    EXPECT_TRUE(has_struck);
    host.expect_as_before();
}

TEST(LongQueue, IsLetGoInTheFileOfAClientThatTheUserStops) {
    BusyHost host{std::vector(3, fake::project_url), 60};
    host.on_call = [&](std::string_view call, fake::Moment moment) {
        if (call != "resume" || moment != fake::Moment::before || !host.boinc.answers()) return;
        host.boinc.quit();
        host.clock.advance(10s);
    };

    host.run(commands::fix);

    EXPECT_FALSE(host.boinc.has_process());
    EXPECT_FALSE(host.boinc.staged_config);
    EXPECT_TRUE(std::ranges::none_of(host.boinc.saved_host().projects, &Project::suspended));
}

}  // namespace
}  // namespace retime::long_queue
