// Each of the client's reasons to leave a card idle. tests/client/test_trouble.py has those that
// can be brought about on a real client.
#include "lab_host.hpp"

namespace retime::testing::lab::idle_test {
namespace {

using client::SuspendReason;

// task0 runs on the first card. The second is idle, and was busy a moment ago.
struct IdleLab : Lab {
    doctor::LiveClient live{.active = {on_card("task0", 0)}, .saved_at = today - Seconds{1}};

    static client::ActiveTask on_card(std::string task, int card) {
        return {.id = {url, std::move(task)},
                .in_memory = true,
                .busy = true,
                .scheduled = true,
                .cards = {card}};
    }

    client::ActiveTask& only_waiting_task() {
        tasks.resize(2);
        return live.active.emplace_back(client::ActiveTask{.id = {url, "task1"}});
    }

    void run_dry(const std::string& why) {
        tasks.resize(1);
        in_project = why;
    }

    Findings idle_cards(std::optional<int> port = {}) {
        change_input = [&](doctor::DoctorInput& input) {
            input.client_is_running = true;
            input.live = live;
            input.unusual_port = port;
        };
        return findings(FindingCode::card_idle);
    }
};

struct Case {
    std::string name;
    void (*cause)(IdleLab&);
    Severity severity;
    std::vector<std::string> parts;
};

std::string backoff(double seconds) {
    return tag("rsc_backoff_interval", tag("name", "NVIDIA") + tag("value", seconds));
}

constexpr Severity info = Severity::info;
constexpr Severity warning = Severity::warning;

// For these, every waiting task is stopped, or there is none.
const Case cases[] = {
    {"MaxConcurrent",
     [](IdleLab& lab) {
         lab.app_config = tag("app", tag("name", "search") + tag("max_concurrent", 1));
     },
     info,
     {"<max_concurrent>2<", "app_config.xml"}},
    {"ProjectMaxConcurrent",
     [](IdleLab& lab) { lab.app_config = tag("project_max_concurrent", 1); },
     info,
     {"<project_max_concurrent>2<"}},
    {"Excluded",
     [](IdleLab& lab) { lab.options = tag("exclude_gpu", tag("url", url) + tag("device_num", 1)); },
     info,
     {"exclude_gpu", "cc_config.xml"}},
    {"SuspendedTasks",
     [](IdleLab& lab) {
         for (std::size_t i = 1; i < lab.tasks.size(); ++i)
             lab.tasks[i].in_result = "<suspended_via_gui/>";
     },
     info,
     {"suspended", "task1 resume"}},
    {"NoCpuLeft", [](IdleLab& lab) { lab.cpus = 2; }, warning, {"CPU", "<cpu_usage>"}},
    {"CpuLimitOfANewClient",
     [](IdleLab& lab) {
         lab.client = {8, 2, 15};
         lab.cpus = 1;
         lab.live.preferences.cpu_share = 0.5;
     },
     warning,
     {"CPU"}},
    {"NeedsTwoCards", [](IdleLab& lab) { lab.gpus = 2; }, info, {"2 cards at once"}},
    {"MemoryBound",
     [](IdleLab& lab) {
         for (LabTask& task : lab.tasks) task.in_workunit = tag("rsc_memory_bound", 5e9);
         lab.live.preferences.memory_share = 0.5;
     },
     warning,
     {"memory"}},
    {"GrewTooLarge",
     [](IdleLab& lab) { lab.only_waiting_task().lacks_memory = true; },
     warning,
     {"memory"}},
    {"SharedMemory",
     [](IdleLab& lab) { lab.only_waiting_task().lacks_shared_memory = true; },
     warning,
     {"shared memory"}},
    {"Postponed",
     [](IdleLab& lab) { lab.only_waiting_task().is_postponed = true; },
     warning,
     {"postponed"}},
    {"StuckDownloads",
     [](IdleLab& lab) {
         lab.tasks = {{}, {.state = 1}};
     },
     warning,
     {"downloading", "--get_file_transfers"}},
    {"AppNeedsTheNetwork",
     [](IdleLab& lab) {
         lab.in_version = "<needs_network/>";
         lab.live.status.network_is_suspended = true;
     },
     info,
     {"--set_network_mode auto"}},
    {"NoReasonShows",
     [](IdleLab& lab) { lab.live.saved_at = today - Seconds{600}; },
     warning,
     {"cpu_sched_debug"}},

    {"NoNewTasks",
     [](IdleLab& lab) { lab.run_dry("<dont_request_more_work/>"); },
     info,
     {"no new tasks", "allowmorework"}},
    {"OffInPreferences",
     [](IdleLab& lab) { lab.run_dry(tag("no_rsc_pref", "NVIDIA")); },
     info,
     {"project's site"}},
    {"OffInAccountManager",
     [](IdleLab& lab) { lab.run_dry(tag("no_rsc_ams", "NVIDIA")); },
     info,
     {"account manager"}},
    {"NoAppAnyMore",
     [](IdleLab& lab) { lab.run_dry(tag("no_rsc_apps", "NVIDIA")); },
     info,
     {"no app"}},
    {"ServerIsDown",
     [](IdleLab& lab) { lab.run_dry(tag("nrpc_failures", 3)); },
     warning,
     {"cannot be reached"}},
    {"ServerHasNoWork",
     [](IdleLab& lab) { lab.run_dry(backoff(1200)); },
     warning,
     {"has sent no tasks"}},
    {"ServerSaysWait",
     [](IdleLab& lab) { lab.run_dry(tag("min_rpc_time", 2e9 + hour)); },
     info,
     {"not to ask"}},
    {"StuckUploads",
     [](IdleLab& lab) {
         lab.tasks.assign(6, {.state = 4});
         lab.tasks[0] = {};
     },
     warning,
     {"uploaded"}},
    {"NetworkIsOff",
     [](IdleLab& lab) {
         lab.run_dry("");
         lab.live.status.network_is_suspended = true;
     },
     info,
     {"network"}},
};

class IdleCause : public ::testing::TestWithParam<Case> {};

TEST_P(IdleCause, IsNamedOnlyWhileTheCardIsIdle) {
    IdleLab lab;
    GetParam().cause(lab);
    std::vector<std::string> parts = GetParam().parts;
    parts.emplace_back("nvidia:1 (GeForce GTX 980) is idle");
    EXPECT_TRUE(is_one(lab.idle_cards(), GetParam().severity, parts));

    lab.live.active.front().cards = {0, 1};
    EXPECT_EQ(text_of(lab.idle_cards()), "");
}

INSTANTIATE_TEST_SUITE_P(, IdleCause, ::testing::ValuesIn(cases),
                         [](const auto& chosen) { return chosen.param.name; });

TEST(IdleCards, ACardBetweenTasksIsNotIdle) {
    IdleLab lab;
    lab.app_config = tag("project_max_concurrent", 2);
    lab.cpus = 1;
    EXPECT_EQ(text_of(lab.idle_cards()), "");

    lab.run_dry(backoff(600) + tag("nrpc_failures", 1) + tag("min_rpc_time", 2e9 + 60));
    EXPECT_EQ(text_of(lab.idle_cards()), "");
}

TEST(IdleCards, ATaskThatIsNotYetOnFileMayBeOnTheCard) {
    IdleLab lab;
    lab.run_dry("<dont_request_more_work/>");
    lab.live.active.push_back(IdleLab::on_card("newcomer", 1));
    EXPECT_EQ(text_of(lab.idle_cards()), "");
}

TEST(IdleCards, EachPauseIsNamedOnceForAllCards) {
    const std::pair<SuspendReason, std::string> pauses[] = {
        {SuspendReason::batteries, "<run_on_batteries>1<"},
        {SuspendReason::user_active, "<run_if_user_active>1<"},
        {SuspendReason::no_recent_input, "<suspend_if_no_recent_input>0<"},
        {SuspendReason::cpu_usage, "<suspend_cpu_usage>0<"},
        {SuspendReason::time_of_day, "time of day"},
        {SuspendReason::benchmarks, "benchmarks"},
        {SuspendReason::start_delay, "start_delay"},
        {SuspendReason::exclusive_app, "exclusive_app is running (blender)"},
        {SuspendReason::disk_size, "disk space"},
        {SuspendReason::operating_system, "the system"},
        {SuspendReason{4101}, "--get_cc_status"}};
    for (const auto& [reason, part] : pauses) {
        IdleLab lab;
        lab.options = tag("exclusive_app", "blender");
        lab.live.status.task_reason = reason;
        EXPECT_TRUE(is_one(lab.idle_cards(), reason == SuspendReason::disk_size ? warning : info,
                           {"nvidia:0", "nvidia:1", part}));
    }
    IdleLab lab;
    lab.live.status.gpu_reason = SuspendReason::user_active;
    EXPECT_TRUE(is_one(lab.idle_cards(), info, {"<run_gpu_if_user_active>1<"}));
}

TEST(IdleCards, EndingASnoozeKeepsTheUsersModeAndReachesTheRightClient) {
    IdleLab lab;
    lab.live.status.modes[Activity::tasks] = {RunMode::never, RunMode::always, Seconds{hour}};
    EXPECT_TRUE(
        is_one(lab.idle_cards(), info, {"snooze", "60 min", "`boinccmd --set_run_mode always`"}));
    EXPECT_TRUE(is_one(lab.idle_cards(31417), info, {"--host localhost:31417 --set_run_mode"}));
}

TEST(IdleCards, ACardThatNoProjectHasAnAppForIsNamed) {
    IdleLab lab;
    lab.change_project = [](Project& project) { project.versions[0].resources.vendor.reset(); };
    EXPECT_TRUE(is_one(lab.idle_cards(), info, {"no project has sent an app"}));
}

TEST(IdleCards, AProjectThatMayNotBeAskedIsNotBlamedForSendingNoApp) {
    for (const bool no_new_tasks : {true, false}) {
        IdleLab lab;
        lab.live.active.clear();
        lab.change_project = [&](Project& project) {
            project.tasks.clear();
            project.workunits.clear();
            project.versions.clear();
            project.no_new_tasks = no_new_tasks;
        };
        EXPECT_TRUE(is_one(lab.idle_cards(), info,
                           {no_new_tasks ? "allowmorework" : "no project has sent an app"}));
    }
}

TEST(IdleCards, AFarFasterCardThatTheClientPassesOverIsAWarning) {
    const auto radeon = [](std::string_view name, double gigabytes, double gflops) {
        return tag("ati_opencl", tag("name", name) + tag("global_mem_size", gigabytes * giga) +
                                     tag("opencl_device_version", "OpenCL 2.0") +
                                     tag("peak_flops", gflops * giga));
    };
    for (const double first_cards_speed : {5578.0, 500.0}) {
        Lab lab;
        lab.tasks.clear();
        lab.cards =
            radeon("Radeon RX 6600", 8, first_cards_speed) + radeon("Radeon Graphics", 24, 352);
        lab.speeds = {{{Vendor::amd, 0}, given(first_cards_speed)}, {{Vendor::amd, 1}, given(352)}};
        const Findings findings = lab.findings(FindingCode::card_unused);
        const bool is_far_faster = first_cards_speed > 1000;
        ASSERT_TRUE(is_one(findings, is_far_faster ? warning : info, {"amd:0"}));
        EXPECT_EQ(contains(findings.front().remedy, "<ignore_ati_dev>1</ignore_ati_dev>"),
                  is_far_faster);
    }
}

}  // namespace
}  // namespace retime::testing::lab::idle_test
