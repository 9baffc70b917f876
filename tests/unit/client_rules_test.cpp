// The client's own rules, by version where versions differ, from its files to our plan and
// findings.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>

#include "fake/machine.hpp"
#include "hosts.hpp"
#include "retime/client/state.hpp"
#include "retime/commands/event_log.hpp"
#include "retime/doctor/diagnosis.hpp"
#include "retime/plan/recording.hpp"
#include "retime/store/store.hpp"
#include "scratch.hpp"

namespace retime::testing::client_rules_test {
namespace {

constexpr double close = 1e-3;
constexpr double day = 86'400;

template <class Value>
std::string tag(std::string_view name, const Value& value) {
    return fmt::format("<{0}>{1}</{0}>\n", name, value);
}

// Two NVIDIA cards, 7 to 1, and four tasks that are estimated at 20 s and allowed 130.
struct Folder {
    ClientVersion client{7, 20, 5};
    std::string plan_class = "cuda42";
    int tasks = 4;
    double estimate = 20;
    double limit = 130;
    int second_cards_capability = 6;
    Speeds speeds{{fast, given(700)}, {slow, given(100)}};

    // More elements, for each of these places.
    std::string options;
    std::string in_project;
    std::string in_app;
    std::string in_each_result;
    std::string app_config;

    boinc::DataDirFiles read() const {
        const Scratch folder;
        const auto card = [](std::string_view name, int capability, double peak) {
            return tag("coproc_cuda",
                       tag("name", name) + tag("major", capability) + tag("peak_flops", peak));
        };
        folder.write(
            "coproc_info.xml",
            tag("coprocs", card("fast", 6, 9e11) + card("slow", second_cards_capability, 2e11)));
        folder.write("cc_config.xml", tag("cc_config", tag("options", options)));
        folder.write("projects/localhost_9_lab/app_config.xml", tag("app_config", app_config));
        folder.write("account_localhost_9_lab.xml",
                     tag("account", tag("master_url", url) + tag("authenticator", "key")));
        folder.write("client_state.xml", tag("client_state", "\n" + state()));
        return boinc::read_data_dir(folder.path(), false);
    }

    Scene scene() const {
        Scene scene;
        scene.host = read().host;
        scene.speeds = speeds;
        return scene;
    }

    // All that doctor would say, with these devices in sight of the probes.
    Findings diagnose(std::vector<probe::Device> devices = {}) const {
        const boinc::DataDirFiles files = read();
        doctor::DoctorInput input{.files = files, .speeds = speeds, .now = today};
        input.shell.device_list.devices = std::move(devices);
        Findings findings = doctor::diagnose(input).findings;
        add_findings(findings, files.findings);
        return findings;
    }

private:
    static constexpr std::string_view url = "http://localhost:9/lab/";

    std::string state() const {
        const std::string version =
            tag("platform", "x") + tag("version_num", 100) + tag("plan_class", plan_class);
        std::string text =
            tag("project", tag("master_url", url) + "<dont_use_dcf/>" + in_project) +
            tag("app", tag("name", "search") + in_app) +
            tag("app_version", tag("app_name", "search") + version +
                                   tag("flops", server_flops.value) +
                                   tag("coproc", tag("type", "NVIDIA") + tag("count", 1)));
        for (int i = 0; i < tasks; ++i) {
            const std::string name = fmt::format("task{}", i);
            text += tag("workunit", tag("name", name) + tag("app_name", "search") +
                                        tag("rsc_fpops_est", estimate * server_flops.value) +
                                        tag("rsc_fpops_bound", limit * server_flops.value)) +
                    tag("result", tag("name", name) + tag("wu_name", name) + version +
                                      tag("state", 2) + in_each_result);
        }
        return text + tag("platform_name", "x") + tag("core_client_major_version", client[0]) +
               tag("core_client_minor_version", client[1]) + tag("core_client_release", client[2]);
    }
};

// The first task, on the slow card, as the client would show it and we would record it.
void observe(Scene& scene, double elapsed, double fraction) {
    scene.project().tasks[0].progress = Progress{.elapsed = Seconds{elapsed},
                                                 .fraction_done = fraction,
                                                 .fraction_done_at = Seconds{elapsed},
                                                 .card = 1,
                                                 .in_this_process = Seconds{elapsed}};
    plan::record_runs(scene.project(), scene.host.cards, {}, today, today + Seconds{elapsed});
}

double fraction_believed(Scene& scene) {
    return scene.project().tasks[0].progress->fraction_done;
}

double invented(double elapsed, double estimate) {
    return 1 - std::exp(-elapsed / estimate);
}

void scale_flops(Scene& scene, double factor) {
    scene.project().versions[0].resources.flops.value = server_flops * factor;
}

TEST(InventedProgress, IsNoAllClearAfterAReplyHasMovedFlops) {
    for (const double change : {1.05, 0.95, 1.5, 0.6}) {
        Scene scene =
            Folder{.client = {8, 2, 15}, .tasks = 1, .estimate = 30, .limit = 200}.scene();
        scale_flops(scene, change);
        observe(scene, 120, invented(120, 30));
        EXPECT_EQ(fraction_believed(scene), 0) << change;
        EXPECT_LT(scene.plan().risks.at(0).fix_within.value(), Seconds{3600}) << change;
    }
}

TEST(InventedProgress, DoesNotKeepTheTimerFromARescue) {
    Host host = fake::two_card_host();
    host.client_version = {8, 2, 15};
    fake::Machine machine{host};
    machine.add(fake::task_of("on the fast card", Seconds{4000}, Seconds{1e6}));
    fake::NewTask silent = fake::task_of("silent", Seconds{205.0 / 7}, Seconds{200});
    silent.job.is_silent = true;
    machine.add(silent);
    machine.boinc.start();
    machine.clock.advance(Seconds{120});
    machine.boinc.set_flops(fake::project_url, fake::search_on_gpu, fake::server_flops * 1.05);
    machine.clock.advance(Seconds{2});

    machine.options.restart.horizon = Seconds{3600};
    EXPECT_TRUE(machine.run(commands::fix).restarted);
    machine.clock.advance(Seconds{300});
    EXPECT_EQ(machine.record_of("silent").end.value().exit_status, 0);
}

TEST(InventedProgress, IsKnownAfterAnyChangeIfWeSawTheTaskBefore) {
    Scene before_the_reply;
    observe(before_the_reply, 30, 0);
    scale_flops(before_the_reply, 0.2);
    observe(before_the_reply, 150, invented(150, 100));
    EXPECT_EQ(fraction_believed(before_the_reply), 0);

    Scene after_the_reply;
    scale_flops(after_the_reply, 0.2);
    observe(after_the_reply, 150, invented(150, 100));
    observe(after_the_reply, 600, invented(600, 100));
    EXPECT_EQ(fraction_believed(after_the_reply), 0);
}

TEST(InventedProgress, IsNotMistakenForTheAppsOwn) {
    Scene scene;
    for (double elapsed = 70; elapsed < 700; elapsed += 70) {
        observe(scene, elapsed, elapsed / 700);
        EXPECT_EQ(fraction_believed(scene), elapsed / 700);
    }

    Scene checkpointed;
    checkpointed.project().tasks[0].progress =
        Progress{.elapsed = Seconds{120}, .fraction_done = 0.7, .fraction_saved = 0.6};
    plan::record_runs(checkpointed.project(), checkpointed.host.cards, {}, today, today);
    EXPECT_EQ(fraction_believed(checkpointed), 0.7);
}

TEST(InventedProgress, IsNotMistakenForTheFirstFewPercentOnASlowCard) {
    constexpr double whole = 60'000;
    for (const double start_up : {0, 20}) {
        Scene scene;
        for (double elapsed = 120; elapsed < 6000; elapsed += 120) {
            const double fraction = (elapsed - start_up) / whole;
            observe(scene, elapsed, fraction);
            EXPECT_EQ(fraction_believed(scene), fraction) << elapsed;
        }
    }
}

TEST(DeclaredCoproc, NumbersItsCardsFromZeroUnlessItListsThem) {
    const auto limit_after_fix = [](const std::string& inside) {
        return Folder{.second_cards_capability = 2,
                      .speeds = {{fast, given(3100)}, {slow, given(100)}},
                      .options = tag("coproc", tag("type", "NVIDIA") + inside)}
            .scene()
            .fix()
            .limit();
    };
    EXPECT_NEAR(limit_after_fix(tag("count", 2)), 10 * 31 * 20, close);
    EXPECT_NEAR(limit_after_fix(tag("count", 2) + tag("device_nums", "0")), 10 * 31 * 20, close);
    EXPECT_NEAR(limit_after_fix(tag("count", 1)), 10 * 20, close);
    EXPECT_NEAR(limit_after_fix(tag("count", 1) + tag("device_nums", "0 1")), 10 * 20, close);

    const Folder one{.options = tag("coproc", tag("type", "NVIDIA") + tag("count", 1))};
    EXPECT_TRUE(one.scene().plan().risks.empty());
}

TEST(ExcludeGpuUrl, MatchesAHostInAnotherCaseOnlyOnNewerClients) {
    const auto holds = [](ClientVersion client, std::string_view url) {
        const Folder folder{.client = client,
                            .options = tag("exclude_gpu", tag("url", url) + tag("device_num", 1))};
        return folder.scene().plan().risks.empty();
    };
    for (const ClientVersion client :
         {ClientVersion{7, 16, 16}, {7, 20, 5}, {7, 22, 0}, {8, 2, 15}}) {
        EXPECT_EQ(holds(client, "http://LocalHost:9/lab/"), (client >= ClientVersion{7, 22, 0}));
        EXPECT_TRUE(holds(client, "https://localhost:9//lab"));
        EXPECT_FALSE(holds(client, "http://localhost:9/LAB/"));
    }
}

TEST(ExcludeGpuType, MayBeOneThatACoprocDeclares) {
    const std::string rule =
        tag("exclude_gpu", tag("url", "localhost:9/lab") + tag("type", "miner"));
    const std::string coproc = tag("coproc", tag("type", "miner") + tag("count", 1));
    for (const std::string& options : {rule + coproc, coproc + rule}) {
        const Folder folder{.options = options};
        EXPECT_FALSE(has_finding(folder.diagnose(), FindingCode::config_unreadable));
        EXPECT_TRUE(folder.scene().project().exclusions.empty());
    }
    EXPECT_TRUE(has_finding(Folder{.options = rule}.diagnose(), FindingCode::config_unreadable));
}

// Fixed from 1e11 to 5.71e10, and then given a task that may need 910 s.
Scene anonymous_with_new_task(double bound) {
    Scene scene;
    scene.project().has_app_info = true;
    scene.fix().project().workunits.push_back({"new", "app", Ops{1.3e13}, {Ops{bound}, {1, 1}}});
    scene.project().tasks.push_back({.name = "new", .workunit = 1, .received = today + Seconds{1}});
    return scene;
}

TEST(AnonymousFlops, NeverComesBackSoLimitsAreJudgedUnderOurs) {
    const Plan plan = anonymous_with_new_task(1.82e14).plan();
    EXPECT_NEAR(plan.apps.at(0).cards.at(slow).headroom, 3185.0 / 910, close);
    EXPECT_TRUE(plan.risks.empty());
    EXPECT_EQ(anonymous_with_new_task(1.3e14).plan().risks.size(), 1U);
}

TEST(AnonymousFlops, WhenUndoneLeavesALaterTaskItsLimit) {
    Scene scene = anonymous_with_new_task(1.3e14);
    scene.apply(plan::make_undo_plan(scene.host, scene.edit_history));
    EXPECT_EQ(scene.flops_share(), 1);
    EXPECT_EQ(scene.limit(0), 1000);
    EXPECT_NEAR(scene.limit(1), 2275, close);
    EXPECT_TRUE(plan::make_undo_plan(scene.host, scene.edit_history).changes.empty());
}

TEST(TasksWithoutALimit, AreNeverAtRisk) {
    const auto is_at_risk = [](const Folder& folder) {
        Scene scene = folder.scene();
        observe(scene, 1000, 0.5);
        return !scene.plan().risks.empty();
    };
    EXPECT_TRUE(is_at_risk({.in_app = tag("non_cpu_intensive", 0)}));
    EXPECT_FALSE(is_at_risk({.in_app = tag("non_cpu_intensive", 1)}));
    EXPECT_FALSE(is_at_risk({.in_project = "<non_cpu_intensive/>"}));
    EXPECT_FALSE(is_at_risk({.client = {8, 2, 15}, .in_app = "<sporadic/>"}));
    EXPECT_TRUE(is_at_risk({.client = {7, 20, 5}, .in_app = "<sporadic/>"}));
}

// The client never writes <sporadic> to its state file.
TEST(TasksWithoutALimit, AreKnownFromTheRunningClientAndOutliveARestart) {
    const auto scene_with = [](ClientVersion client, double fraction, bool shows_no_time_left) {
        Scene scene = Folder{.client = client, .tasks = 1}.scene();
        client::add_live_progress(scene.host, {{.id = {scene.project().url, "task0"},
                                                .in_memory = true,
                                                .busy = true,
                                                .elapsed = Seconds{1000},
                                                .fraction_done = fraction,
                                                .shows_no_time_left = shows_no_time_left,
                                                .cards = {1}}});
        return scene;
    };
    Scene sporadic = scene_with({8, 2, 15}, 0.5, true);
    EXPECT_TRUE(sporadic.plan().risks.empty());
    EXPECT_GE(sporadic.fix().limit(), 2000);
    EXPECT_FALSE(scene_with({8, 2, 15}, 0.5, false).plan().risks.empty());
    EXPECT_FALSE(scene_with({7, 20, 5}, 0.5, true).plan().risks.empty());
    EXPECT_FALSE(scene_with({8, 2, 15}, 1, true).plan().risks.empty());
}

TEST(SuspendedProject, CausesNoRestartUnderWatch) {
    for (const bool is_suspended : {true, false}) {
        Host host = fake::two_card_host();
        host.projects[0].suspended = is_suspended;
        fake::Machine machine{host};
        for (const char* name : {"a", "b", "c", "d"}) {
            machine.add(fake::task_of(name, Seconds{100}, Seconds{130}));
        }
        machine.boinc.start();
        EXPECT_EQ(machine.watch_for(Seconds{600}).restarted, !is_suspended);
    }
}

TEST(SuspendedProject, HasNoTaskThatCouldFailSoon) {
    const Plan suspended = Folder{.in_project = "<suspended_via_gui/>"}.scene().plan();
    EXPECT_EQ(suspended.risks.size(), 4U);
    for (const Risk& risk : suspended.risks) EXPECT_FALSE(risk.fix_within || risk.watch_for);
    EXPECT_TRUE(Folder{}.scene().plan().risks.at(0).watch_for);
}

TEST(WatchersLog, TellsOnceOfEachProjectAtRisk) {
    commands::News news;
    Scene scene;
    const auto findings_told = [&] {
        report::Report report;
        report.plan = scene.plan();
        return std::ranges::count(news.of(report), EventKind::finding, &Event::kind);
    };
    EXPECT_EQ(findings_told(), 1);
    scene.project().tasks[0].name = "the next task";
    EXPECT_EQ(findings_told(), 0);
    scene.host.projects.push_back(Scene{}.project());
    scene.host.projects.back().url = "http://b/";
    scene.host.projects.back().name = "B";
    EXPECT_EQ(findings_told(), 1);
}

TEST(MoveToHttps, KeepsTheOriginalValues) {
    Scene scene;
    scene.fix().project().url = "https://a/";
    EXPECT_TRUE(scene.plan().changes.empty()) << "or flops would be scaled a second time";
    scene.fix().apply(plan::make_undo_plan(scene.host, scene.edit_history));
    EXPECT_EQ(scene.flops_share(), 1);
    EXPECT_EQ(scene.limit(), 1000);

    Scene with_dcf;
    with_dcf.project().dcf.value = 20;
    with_dcf.fix().project().url = "https://a/";
    with_dcf.apply(plan::make_undo_plan(with_dcf.host, with_dcf.edit_history));
    EXPECT_EQ(with_dcf.project().dcf.value, 20);

    Scene other;
    other.fix().project().url = "https://b/";
    EXPECT_TRUE(plan::make_undo_plan(other.host, other.edit_history).changes.empty());
}

TEST(MoveToHttps, KeepsTheHistory) {
    const Scratch folder;
    store::Store store{folder.path(), store::Access::read_write};
    store.keep_runs({{"http://A/", {.task = "before"}}}, 10);
    EXPECT_EQ(store.runs_of("https://a/").size(), 1U);
    store.keep_runs({{"https://a/", {.task = "before"}}, {"https://a/", {.task = "after"}}}, 10);
    EXPECT_EQ(store.runs_of("https://a/").size(), 2U);
    EXPECT_TRUE(store.runs_of("https://b/").empty());
}

double work_left(const Scene& scene) {
    return scene.plan().apps.at(0).work_left.count();
}

TEST(WorkLeft, GoesByARunningTasksProgress) {
    Scene scene = Folder{.tasks = 1, .estimate = 70 * day, .limit = 700 * day}.scene();
    scene.host.cards.erase(scene.host.cards.begin());
    EXPECT_NEAR(work_left(scene), 70 * day, close);
    observe(scene, 2 * day, 0.5);
    EXPECT_NEAR(work_left(scene), 2 * day, close);
}

TEST(WorkLeft, GoesByHowManyTasksTheClientRunsAtOnce) {
    const auto work_left_of = [](int tasks, const std::string& app_config) {
        return work_left(Folder{.tasks = tasks,
                                .estimate = 1000,
                                .speeds = {{fast, given(700)}, {slow, given(700)}},
                                .app_config = app_config}
                             .scene());
    };
    const auto app = [](const std::string& inside) {
        return tag("app", tag("name", "search") + inside);
    };
    const auto usage = [](double gpus) { return tag("gpu_usage", gpus) + tag("cpu_usage", 0.1); };
    EXPECT_NEAR(work_left_of(8, ""), 4000, close);
    EXPECT_NEAR(work_left_of(8, app(tag("gpu_versions", usage(0.5)))), 2000, close);
    EXPECT_NEAR(work_left_of(8, app(tag("gpu_versions", usage(0.6)))), 4000, close);
    EXPECT_NEAR(work_left_of(12, app(tag("gpu_versions", usage(0.33)))), 2000, close);
    EXPECT_NEAR(work_left_of(8, app(tag("gpu_versions", usage(2)))), 8000, close);
    EXPECT_NEAR(work_left_of(8, app(usage(0.5))), 4000, close);
    EXPECT_NEAR(work_left_of(4, app(tag("max_concurrent", 1))), 4000, close);
    EXPECT_NEAR(work_left_of(4, app(tag("max_concurrent", 3))), 2000, close);
    EXPECT_NEAR(work_left_of(4, tag("project_max_concurrent", 1)), 4000, close);
    EXPECT_NEAR(work_left_of(1, ""), 1000, close);
}

Folder with_tasks_that_ended(int tasks, int exit_status, double elapsed) {
    return {.tasks = tasks,
            .in_each_result = tag("state", 3) + tag("exit_status", exit_status) +
                              tag("final_elapsed_time", elapsed)};
}

// By the state file, and by our own record of each task once it has been reported.
bool shows_quick_failures(int exit_status, double elapsed = 5) {
    const Folder folder = with_tasks_that_ended(4, exit_status, elapsed);
    const bool in_the_file = has_finding(folder.diagnose(), FindingCode::quick_failures);

    boinc::DataDirFiles files = folder.read();
    Project& project = files.host.projects.front();
    for (const Task& task : project.tasks) {
        project.runs.push_back({.task = task.name,
                                .version = key_of(project.versions[0]),
                                .card = slow,
                                .seen = today});
    }
    plan::record_runs(project, files.host.cards, {}, today, today);
    project.tasks.clear();
    const auto diagnosis =
        doctor::diagnose({.files = files, .speeds = folder.speeds, .now = today});
    EXPECT_EQ(has_finding(diagnosis.findings, FindingCode::quick_failures), in_the_file);
    return in_the_file;
}

TEST(ExitStatus, OfAnAbortByTheUserOrTheProjectIsNoFailure) {
    for (const int status : {202, 203, -221}) EXPECT_FALSE(shows_quick_failures(status));
    EXPECT_TRUE(shows_quick_failures(1));
}

TEST(ExitStatus, ThatIsBothCudasAndBoincsIsAFailureIfTheAppRan) {
    for (const int status : {200, 201, 209}) EXPECT_TRUE(shows_quick_failures(status)) << status;
    for (const int status : {200, 201}) EXPECT_FALSE(shows_quick_failures(status, 0)) << status;
}

TEST(ExitStatus, OfAnAppThatOutlivedItsFinishFileIsReported) {
    EXPECT_TRUE(has_finding(with_tasks_that_ended(5, 194, 4000).diagnose(),
                            FindingCode::app_does_not_exit));
    EXPECT_TRUE(with_tasks_that_ended(5, 0, 4000).diagnose().empty());
}

TEST(ForbiddenTechnology, DiscardsTasksOnlyOnTheClientsThatDoSo) {
    const auto discards = [](ClientVersion client, std::string_view option,
                             const std::string& plan_class) {
        const Folder folder{.client = client, .plan_class = plan_class, .options = tag(option, 1)};
        return has_finding(folder.diagnose(), FindingCode::tasks_would_be_discarded);
    };
    EXPECT_FALSE(discards({7, 20, 5}, "dont_use_vbox", "vbox64"));
    EXPECT_TRUE(discards({8, 2, 15}, "dont_use_vbox", "vbox64"));
    EXPECT_TRUE(discards({}, "dont_use_vbox", "vbox64")) << "its version is not known";
    EXPECT_FALSE(discards({8, 2, 15}, "dont_use_vbox", "cuda42"));
    EXPECT_FALSE(discards({8, 2, 15}, "dont_use_podman", "docker"));
    EXPECT_TRUE(discards({8, 3, 0}, "dont_use_podman", "docker"));
    EXPECT_TRUE(discards({8, 2, 15}, "dont_use_docker", "docker"));
}

TEST(NoOpenCl, ExplainsWhyTheClientFoundNoOpenClCard) {
    const std::vector<probe::Device> devices{{probe::Backend::opencl, 0, "fast", Vendor::nvidia},
                                             {probe::Backend::opencl, 1, "slow", Vendor::nvidia}};
    constexpr auto unseen = FindingCode::card_not_seen_by_client;
    EXPECT_TRUE(has_finding(Folder{}.diagnose(devices), unseen));
    EXPECT_FALSE(has_finding(Folder{.options = tag("no_opencl", 1)}.diagnose(devices), unseen));
}

TEST(OwnResources, OfAWorkunitTeachNothingAboutItsVersion) {
    Scene scene;
    scene.speeds[slow] = scene.speeds[fast];
    scene.project().workunits[0].own_resources = scene.project().versions[0].resources;
    observe(scene, 100, 0.1);
    scene.project().tasks[0].finished = true;
    scene.project().recent_jobs = {
        {Seconds{100} * server_flops, server_flops, Seconds{900}, "task0"}};
    plan::record_runs(scene.project(), scene.host.cards, {}, today, today);
    add_task(scene.project(), 100, 1000);
    EXPECT_TRUE(scene.plan().changes.empty());
}

TEST(OwnResources, GiveTheCardThatATaskRunsOnToItsWorkunitAndNotItsVersion) {
    Scene scene;
    scene.host.cards[1].use = CardUse::ignored;
    Project& project = scene.project();
    project.workunits[0].own_resources = project.versions[0].resources;
    project.versions[0].resources = {{}, 0, 1, stored(server_flops)};
    project.tasks[0].progress = Progress{.card = 1};
    add_task(project, 100, 1000);
    EXPECT_NEAR(scene.fix().limit(0), 7000, close);
    EXPECT_EQ(scene.limit(1), 1000);
}

// Under the server's figure the limit is 100 s, which the client takes for 12 h.
TEST(TwelveHourLimit, SurvivesABoundThatIsRaisedForAStartedTask) {
    const auto scene_with_our_flops = [] {
        Scene scene;
        scene.project().workunits[0].bound.value = Seconds{100} * server_flops;
        scene.apply({{{flops_id_of(scene.project(), scene.project().tasks[0]), server_flops.value,
                       server_flops.value / 2}}});
        scene.project().tasks[0].progress = Progress{.elapsed = Seconds{300}};
        return scene;
    };
    Scene restarted = scene_with_our_flops();
    std::vector<Change> changes;
    plan::keep_started_tasks_alive(restarted.host, restarted.edit_history, changes);
    restarted.apply({changes});
    EXPECT_GE(restarted.limit(), 43'200);

    Scene ignored = scene_with_our_flops();
    ignored.project().tasks[0].progress->limit_in_force = Seconds{900};
    ignored.policy.projects = {{.ignore = true, .project = "http://a/"}};
    ignored.host.projects.push_back(Scene{}.project());
    ignored.host.projects.back().url = "http://b/";
    EXPECT_GE(ignored.fix().limit(), 43'200);
}

}  // namespace
}  // namespace retime::testing::client_rules_test
