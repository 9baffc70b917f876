// What the product counts on from a Client. The same tests run on the fake and on real clients, so
// the fake cannot drift. A real client sets the pace, so each test shows several things.
#include <gtest/gtest.h>

#include "bench.hpp"
#include "retime/boinc/client_config.hpp"

namespace retime::contract {
namespace {

using Cards = std::vector<int>;
using client::ActiveTask;

// Long enough for the client to have done what it was going to: it polls once a second.
constexpr Seconds a_few_polls{3};

template <class Action>
std::optional<Failure> failure_in(const Action& action) {
    const auto error = failure_of(action);
    return error ? std::optional{error->failure()} : std::nullopt;
}

class ClientContract : public ::testing::Test {
protected:
    ClientContract() {
        process = client.process().value().id;
        url = client.projects().at(0).url;
    }

    TaskId id(const std::string& name) const { return {url, name}; }

    void await(const std::string& what, const std::function<bool()>& is_so) {
        if (!clock.wait_until(is_so, 90s, 0.05s)) throw std::runtime_error("never saw " + what);
    }

    std::optional<ActiveTask> active(const std::string& name) {
        for (ActiveTask& task : client.active_tasks()) {
            if (task.id == id(name)) return std::move(task);
        }
        return std::nullopt;
    }

    bool runs(const std::string& name) {
        const auto task = active(name);
        return task && task->in_memory && task->busy && task->scheduled;
    }

    Cards cards_once_running(const std::string& name) {
        await(name + " run", [&] { return runs(name); });
        return active(name).value().cards;
    }

    Cards run(const std::string& name) {
        client.resume(id(name));
        return cards_once_running(name);
    }

    void await_exit(const std::string& name) {
        await(name + " leave memory", [&] {
            const ActiveTask task = active(name).value();
            return !task.in_memory && !task.busy;
        });
    }

    static std::optional<Task> find(const Project& project, const std::string& name) {
        const auto task = std::ranges::find(project.tasks, name, &Task::name);
        return task == project.tasks.end() ? std::nullopt : std::optional{*task};
    }

    Project live() { return client.projects().at(0); }
    Project saved(bool is_running = true) {
        return client.read_files(is_running).host.projects.at(0);
    }

    int exit_status_of(const std::string& name) {
        await(name + " be reported", [&] { return client.reported_tasks().contains(id(name)); });
        return client.reported_tasks().at(id(name)).exit_status;
    }

    // Not the first call, which only fetches the project's list of schedulers.
    void await_request() {
        client.resume(id("short"));
        await("its end", [&] { return find(live(), "short").value().finished; });
        await("a request", [&] { return client.is_calling_server(); });
    }

    // Returns how long it took. The checks are slow, so `first` comes after them.
    Seconds stop(const std::function<void()>& first = [] {}) {
        service = client.check_restart(client.read_files(true));
        client.prepare_stop(service);
        first();
        const Seconds began = clock.monotonic();
        client.stop(service);
        return clock.monotonic() - began;
    }

    void start() {
        client.start(service);
        await("the client answer",
              [&] { return client.process() && !failure_in([&] { client.status(); }); });
        client.remove_stop_marker(service);
    }

    Bench bench;
    client::Client& client = bench.client();
    os::Clock& clock = bench.clock();
    ProcessId process;
    std::string url;
    ServiceSpec service;
    const client::WriteHooks no_hooks{[](const auto&) {}, [] {}};
};

TEST_F(ClientContract, SavesAResumeByItselfAndAllowsNoEditWhileItRuns) {
    const boinc::DataDirFiles files = client.read_files(true);
    EXPECT_EQ(files.host.cards.size(), 2U);
    EXPECT_EQ(files.host.projects.at(0).tasks.size(), 13U);
    EXPECT_TRUE(find(files.host.projects.at(0), "first").value().suspended);
    EXPECT_FALSE(client.leaves_apps_in_memory());

    client.resume(id("first"));
    client.resume(id("no such task"));
    EXPECT_FALSE(find(live(), "first").value().suspended);
    await("a save", [&] { return !find(saved(), "first").value().suspended; });
    EXPECT_NE(client.state_file_status(), files.editable.state.status);

    EXPECT_EQ(failure_in([&] { std::ignore = client.lock_files(); }), Failure::deferred);
    EXPECT_EQ(failure_in([&] { client.write_edits(files, {.resume = {id("second")}}, no_hooks); }),
              Failure::deferred);
}

TEST_F(ClientContract, APlainRestartIsSlowSwapsCardsAndEndsTimedModes) {
    EXPECT_EQ(run("second"), Cards{0});
    EXPECT_EQ(run("first"), Cards{1});
    client.set_mode(Activity::gpu, RunMode::always, 0s);
    client.set_mode(Activity::network, RunMode::never, 1h);
    const client::ModeStatus snooze = client.status().modes.at(Activity::network);
    EXPECT_EQ(snooze.current, RunMode::never);
    EXPECT_EQ(snooze.permanent, RunMode::automatic);
    EXPECT_NEAR(snooze.remaining.count(), 3600, 60);

    EXPECT_GE(stop(), 6s);
    EXPECT_FALSE(client.is_alive(process));
    EXPECT_TRUE(client.is_from_this_boot(process));
    EXPECT_EQ(failure_in([&] { client.status(); }), Failure::unavailable);
    start();

    EXPECT_NE(client.process().value().id, process);
    EXPECT_EQ(cards_once_running("first"), Cards{0});
    EXPECT_EQ(cards_once_running("second"), Cards{1});
    EXPECT_EQ(client.status().modes.at(Activity::network).current, RunMode::automatic);
    EXPECT_EQ(client.status().modes.at(Activity::gpu).current, RunMode::always);
}

TEST_F(ClientContract, FractionsFillOneCardFirstAndStartedTasksGoFirst) {
    EXPECT_EQ(run("half-1"), Cards{0});
    EXPECT_EQ(run("half-2"), Cards{0});
    EXPECT_EQ(run("half-3"), Cards{1});

    client.set_mode(Activity::gpu, RunMode::never, 1h);
    for (const char* name : {"half-1", "half-2", "half-3"}) await_exit(name);
    client.suspend(id("half-1"));
    for (const char* name : {"first", "second"}) client.resume(id(name));
    client.set_mode(Activity::gpu, RunMode::automatic, 0s);

    EXPECT_EQ(cards_once_running("half-3"), Cards{0});
    EXPECT_EQ(cards_once_running("first"), Cards{1});
    EXPECT_FALSE(active("second"));
}

TEST_F(ClientContract, ARuleLeavesARunningTaskButCanStrandAnAppUntilARestart) {
    const std::string config = client.config_text();
    EXPECT_EQ(run("first"), Cards{0});
    const int pid = active("first").value().pid;
    client.read_config({{{url, "search", fake::fast_card},
                         {url, "sieve", fake::fast_card},
                         {url, "sieve", fake::slow_card}}});
    EXPECT_EQ(client.config_text(), config);
    clock.wait(a_few_polls);
    EXPECT_TRUE(runs("first"));
    EXPECT_EQ(active("first").value().pid, pid);

    client.suspend(id("first"));
    await_exit("first");
    EXPECT_EQ(run("first"), Cards{1});

    client.read_config({});
    client.suspend(id("first"));
    client.resume(id("other-app"));
    await_exit("first");
    clock.wait(a_few_polls);
    EXPECT_FALSE(active("other-app"));
    stop();
    start();
    EXPECT_EQ(cards_once_running("other-app"), Cards{0});
}

TEST_F(ClientContract, AGpuPauseGoesBackToTheCheckpoint) {
    for (const char* name : {"first", "unsaved", "cpu"}) run(name);
    await("progress", [&] {
        return active("unsaved").value().elapsed > 5s && active("first").value().saved > 0s;
    });
    const int cpu_pid = active("cpu").value().pid;

    client.set_mode(Activity::gpu, RunMode::never, 1h);
    for (const char* name : {"first", "unsaved"}) await_exit(name);
    EXPECT_TRUE(client.status().gpu_work_is_suspended);
    const ActiveTask paused = active("unsaved").value();
    EXPECT_TRUE(paused.has_exited);
    EXPECT_FALSE(paused.scheduled);
    EXPECT_EQ(paused.cards, Cards{});
    EXPECT_EQ(paused.saved, 0s);
    EXPECT_GT(paused.elapsed, 5s) << "it shows the old time until it runs again";
    const Seconds checkpoint = active("first").value().saved;
    EXPECT_EQ(find(saved(), "first").value().progress.value().saved, checkpoint);

    client.set_mode(Activity::gpu, RunMode::never, 1s);  // and it runs out by itself
    cards_once_running("unsaved");
    EXPECT_LT(active("unsaved").value().elapsed, paused.elapsed);
    cards_once_running("first");
    EXPECT_GE(active("first").value().elapsed, checkpoint);
    EXPECT_EQ(active("cpu").value().pid, cpu_pid);
}

TEST_F(ClientContract, APauseOfEverythingLeavesInMemoryOnlyUnsavedCpuTasks) {
    EXPECT_EQ(run("second"), Cards{0});
    EXPECT_EQ(run("first"), Cards{1});
    for (const char* name : {"cpu", "cpu-unsaved"}) run(name);
    await("a checkpoint", [&] { return active("cpu").value().saved > 0s; });

    client.set_mode(Activity::tasks, RunMode::never, 1h);
    for (const char* name : {"cpu", "first", "second"}) await_exit(name);
    const ActiveTask paused = active("cpu-unsaved").value();
    EXPECT_TRUE(paused.in_memory);
    EXPECT_FALSE(paused.busy);
    EXPECT_TRUE(active("first").value().scheduled);

    client.set_mode(Activity::tasks, RunMode::automatic, 0s);
    EXPECT_EQ(cards_once_running("first"), Cards{1}) << "this kind of pause keeps the cards";
    cards_once_running("cpu-unsaved");
    EXPECT_EQ(active("cpu-unsaved").value().pid, paused.pid);
}

TEST_F(ClientContract, SlowlyQuitsWithAnAppPausedInMemory) {
    run("cpu-unsaved");
    await("progress", [&] { return active("cpu-unsaved").value().fraction_done > 0; });
    client.set_mode(Activity::tasks, RunMode::never, 1h);
    await("the pause", [&] { return !active("cpu-unsaved").value().busy; });
    clock.wait(a_few_polls);
    EXPECT_GE(stop(), 60s);
}

TEST_F(ClientContract, ATaskEndsAtItsLimitUnlessThatIsTinyOrRaised) {
    stop();
    {
        const os::Descriptor lock = client.lock_files();
        const boinc::DataDirFiles files = client.read_files(false);
        const Project& project = files.host.projects.at(0);
        const auto& bound = project.workunits[find(project, "overdue-too").value().workunit].bound;
        const Change doubled{{Field::bound, url, "overdue-too"},
                             bound.value.value,
                             2 * bound.value.value,
                             "",
                             bound.span};
        std::vector<std::string> steps;
        client.write_edits(files,
                           {{doubled}, {}, {id("overdue"), id("overdue-too"), id("tiny-limit")}},
                           {[&](const auto& originals) { steps.push_back(originals.at(0).label); },
                            [&] { steps.emplace_back("written"); }});
        EXPECT_EQ(steps, (std::vector<std::string>{"client_state", "written"}));
        EXPECT_EQ(failure_in([&] { client.write_edits(files, {{doubled}}, no_hooks); }),
                  Failure::deferred)
            << "that reading is out of date";
    }
    start();

    await("its end", [&] { return find(live(), "overdue").value().end.exit_status != 0; });
    EXPECT_EQ(find(live(), "overdue").value().end.exit_status, fake::exit_time_limit_exceeded);
    for (const char* name : {"overdue-too", "tiny-limit"}) {
        await(name + std::string{" outlive it"},
              [&] { return active(name).value().elapsed > 124s; });
    }
    EXPECT_TRUE(saved().recent_jobs.empty()) << "the job log has only successes";
}

TEST_F(ClientContract, AbortJobsOnExitAbortsEveryTask) {
    client.write_config(
        boinc::with_options(client.config_text(), "<abort_jobs_on_exit>1</abort_jobs_on_exit>\n"),
        no_hooks);
    EXPECT_TRUE(client.read_files(true).config.abort_jobs_on_exit);
    client.read_config({});
    stop();
    for (const Project project = saved(false); const Task& task : project.tasks) {
        EXPECT_TRUE(task.finished || task.name == "sent") << task.name;
    }
}

TEST_F(ClientContract, ARequestHangsWhileTheNetworkIsSuspended) {
    await_request();
    client.set_mode(Activity::network, RunMode::never, 1h);
    clock.wait(time_to_reply + a_few_polls);
    EXPECT_TRUE(client.is_calling_server());
    EXPECT_FALSE(find(live(), "sent"));

    client.set_mode(Activity::network, RunMode::automatic, 0s);
    EXPECT_EQ(exit_status_of("short"), 0);
    EXPECT_EQ(client.reported_tasks().at(id("short")).app, "search");
    EXPECT_TRUE(find(live(), "sent"));
    const LoggedJob job = saved().recent_jobs.at(0);
    EXPECT_EQ(job.task, "short");
    EXPECT_NEAR(job.flops / fake::server_flops, 1, 1e-3);
}

TEST_F(ClientContract, AQuitCutsOffARequest) {
    stop([&] {
        await_request();
        clock.wait(1.5s);  // for it to reach the server
    });
    start();
    EXPECT_EQ(exit_status_of("short"), 0);
    EXPECT_FALSE(find(live(), "sent"));
}

}  // namespace
}  // namespace retime::contract
