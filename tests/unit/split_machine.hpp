// A fake machine that `split` can give more clients. An extra client's folder is real, and its fake
// is made from what is in there.
#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <list>

#include "fake/machine.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/client/settings_file.hpp"
#include "retime/commands/split.hpp"

namespace retime::fake::split {

using namespace std::chrono_literals;

class FakeLauncher : public client::Launcher, public Server {
public:
    explicit FakeLauncher(Machine& machine) : machine_(machine) {}

    std::unique_ptr<client::Client> client_in(const os::Path& data_dir) override {
        auto client = std::make_unique<FakeClient>(boinc_in(data_dir));
        client->on_call = machine_.on_call;
        return client;
    }

    bool is_port_free(int port) override { return port >= first_free_port; }
    bool check_start(const os::Path&) override { return true; }

    void start(const os::Path& data_dir, int) override {
        call("start", [&] {
            FakeBoinc& boinc = boinc_in(data_dir);
            EXPECT_FALSE(boinc.has_process()) << "it takes no lock, so it would run twice";
            boinc.start();
        });
    }

    void stop(const os::Path& data_dir) override {
        call("stop", [&] {
            FakeBoinc& boinc = boinc_in(data_dir);
            if (boinc.answers()) boinc.quit();
            machine_.clock.wait_until([&] { return !boinc.has_process(); }, 120s, 1s);
        });
    }

    Reply answer(const Request& request) override {
        ++requests;
        reported += static_cast<int>(request.results.size());
        return {.tasks = request.work.contains(Vendor::nvidia) ? std::exchange(supply, {})
                                                               : std::vector<NewTask>{}};
    }

    std::list<FakeBoinc> extras;
    std::vector<Card> cards = two_card_host().cards;  // that an extra client finds
    int first_free_port = 0;
    std::vector<NewTask> supply;
    int requests = 0;
    int reported = 0;

private:
    void call(std::string_view name, const std::function<void()>& effect) const {
        if (machine_.on_call) machine_.on_call(name, Moment::before);
        effect();
        if (machine_.on_call) machine_.on_call(name, Moment::after);
    }

    FakeBoinc& boinc_in(const os::Path& data_dir) {
        if (os::name_exists(data_dir / "has_a_fake")) {
            return *std::ranges::find(extras.rbegin(), extras.rend(), data_dir,
                                      &FakeBoinc::data_dir);
        }
        const std::ofstream mark{data_dir / "has_a_fake"};
        std::filesystem::create_directories(data_dir / "projects/primes.example");
        const std::string state = client::settings_text(data_dir / "client_state.xml");
        Host host = two_card_host();
        host.cards = cards;
        host.projects[0].no_new_tasks = contains(state, "dont_request_more_work");
        return extras.emplace_back(
            machine_.clock, std::move(host),
            Settings{.config = client::settings_text(data_dir / "cc_config.xml"),
                     .servers = {{project_url, this}},
                     .report_delay = 1s,
                     .cpid = boinc::identity_in(state).cpid,
                     .data_dir = data_dir,
                     .first_network_mode = contains(state, "<user_network_request>3<")
                                               ? RunMode::never
                                               : RunMode::automatic});
    }

    Machine& machine_;
};

inline const std::string config_of_user =
    "<cc_config>\r\n<options>\r\n<use_all_gpus>1</use_all_gpus>\r\n</options>\r\n</cc_config>\r\n";

struct SplitMachine : Machine {
    explicit SplitMachine(Host host = two_card_host()) : Machine{std::move(host)} {
        boinc.settings.config = config_of_user;
        boinc.settings.preferences = "<suspend_cpu_usage>25</suspend_cpu_usage>";
        client::write_settings(boinc.data_dir() / "account_primes.example.xml", "<account/>");
        options.split.confirmed = true;
        options.speeds.given = {{fast_card, server_flops * 7}, {slow_card, server_flops}};
    }

    // "a" on the fast card, "b" on the slow one for 7 min, and "c" waiting.
    void start_with_a_queue() {
        add(task_of("a", 100h, 1000h));
        add(task_of("b", 60s, 1h));
        add(task_of("c", 10h, 100h));
        boinc.start();
        clock.advance(70s);
    }

    report::Report on_host(commands::Command command) {
        FakeClient client{boinc};
        client.on_call = on_call;
        return command({.client = client,
                        .prober = prober,
                        .clock = clock,
                        .events = events,
                        .launcher = launcher},
                       options);
    }

    int exit_of(commands::Command command) {
        last = on_host(command);
        return last.error ? static_cast<int>(last.error->failure()) : 0;
    }

    bool finishes(commands::Command command) {
        for (int runs = 0; runs < 5 && exit_of(command) == 75; ++runs) clock.advance(10min);
        return !last.error;
    }

    void split_with_a_queue() {
        options.split.request.tasks_per_card = {{fast_card, 1}, {slow_card, 2}};
        launcher.supply = {task_of("x", 60s, 1h), task_of("y", 60s, 1h)};
        start_with_a_queue();
        ASSERT_TRUE(finishes(commands::split)) << said();
        clock.advance(70s);
    }

    std::string said() const { return last.error ? last.error->what() : ""; }
    FakeBoinc& extra() { return launcher.extras.back(); }
    bool has_split_dir() const { return os::name_exists(client::split_dir_of(boinc.data_dir())); }

    std::set<std::string> findings() {
        std::set<std::string> codes;
        for (const Finding& finding : on_host(commands::check_split).findings) {
            codes.emplace(to_string(finding.code));
        }
        return codes;
    }

    FakeLauncher launcher{*this};
    report::Report last;
};

using Names = std::set<std::string>;

inline Names cards_used_by(const FakeBoinc& boinc) {
    Names names;
    for (const Card& card : boinc.host().cards) {
        if (boinc.has_process() && card.use == CardUse::used) names.insert(card.name);
    }
    return names;
}

inline void expect_no_card_in_two_clients(SplitMachine& machine) {
    for (const FakeBoinc& extra : machine.launcher.extras) {
        for (const std::string& card : cards_used_by(extra)) {
            EXPECT_FALSE(machine.boinc.answers() && cards_used_by(machine.boinc).contains(card));
        }
    }
}

inline void expect_no_harm_to(const FakeBoinc& boinc) {
    const Tally tally = boinc.tally();
    EXPECT_EQ(tally.aborted + tally.failed + tally.dropped + tally.never_arrived, 0);
    for (const auto& [id, record] : boinc.records()) EXPECT_LE(record.cards.size(), 1U) << id.name;
    if (!boinc.answers()) return;
    for (const Activity activity : {Activity::tasks, Activity::gpu, Activity::network}) {
        EXPECT_EQ(boinc.mode(activity).current, RunMode::automatic);
    }
    const Project& project = boinc.host().projects[0];
    EXPECT_FALSE(project.no_new_tasks || project.suspended);
    EXPECT_TRUE(project.exclusions.empty());
    EXPECT_EQ(std::ranges::count(project.tasks, true, &Task::suspended), 0);
}

inline void expect_split(SplitMachine& machine) {
    machine.clock.advance(70s);
    ASSERT_EQ(machine.launcher.extras.size(), 1U);
    EXPECT_EQ(cards_used_by(machine.boinc), Names{"Fast"});
    EXPECT_EQ(cards_used_by(machine.extra()), Names{"Slow"});
    EXPECT_TRUE(machine.boinc.is_busy(fast_card));
    expect_no_harm_to(machine.boinc);
    expect_no_harm_to(machine.extra());
    EXPECT_EQ(machine.findings(), Names{});
}

inline void expect_joined(SplitMachine& machine) {
    machine.clock.advance(70s);
    EXPECT_EQ(cards_used_by(machine.boinc), (Names{"Fast", "Slow"}));
    EXPECT_EQ(machine.boinc.config_on_disk(), config_of_user);
    EXPECT_FALSE(machine.has_split_dir());
    for (const char* name :
         {"global_prefs_override.xml", "projects/primes.example/app_config.xml"}) {
        EXPECT_FALSE(os::name_exists(machine.boinc.data_dir() / name)) << name;
    }
    expect_no_harm_to(machine.boinc);
    for (const FakeBoinc& extra : machine.launcher.extras) {
        EXPECT_FALSE(extra.has_process());
        EXPECT_TRUE(extra.host().projects[0].tasks.empty());
        expect_no_harm_to(extra);
    }
}

}  // namespace retime::fake::split
