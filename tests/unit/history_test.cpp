// history's figures, its filter and its chart.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "fake/machine.hpp"
#include "retime/os/identity.hpp"

namespace retime::history {
namespace {

using namespace std::chrono_literals;

const std::string long_name = "NVIDIA GeForce RTX 3080 Ti Laptop GPU <16 GB> & a longer name still";

Host host_with_a_long_name() {
    Host host = fake::two_card_host();
    host.cards.at(1).name = long_name;
    return host;
}

// Each task takes 1,000 s on the fast card and 7,000 s on the slow one, and comes with 3,000 s.
struct WatchedHost : fake::Machine {
    WatchedHost() : Machine{host_with_a_long_name()} {
        for (int i = 0; i < 16; ++i) {
            fake::NewTask task = fake::task_of("t" + std::to_string(i), 1000s, 3000s);
            task.job.exit_status = i == 3 ? 1 : 0;
            add(task);
        }
        boinc.start();
        watch_for(5h);
    }

    report::Report history() {
        report::Report report = run(commands::history);
        report.command = "history";
        return report;
    }
};

TEST(History, HasDatesNamesTasksADayAndTasksSavedInEachOfItsForms) {
    WatchedHost host;
    host.options.svg_file = host.boinc.data_dir() / "chart.svg";

    const report::Report report = host.history();

    const auto groups = nlohmann::json::parse(to_json(report)).at("history");
    ASSERT_EQ(groups.size(), 2U);
    const auto& fast = groups.at(0);
    const auto& slow = groups.at(1);
    EXPECT_EQ(fast.at("saved"), 0);
    EXPECT_EQ(fast.at("failed"), 1);
    EXPECT_EQ(slow.at("saved"), 2);
    EXPECT_NEAR(slow.at("tasks_per_day").get<double>(), 86400.0 / 7000, 0.5);
    EXPECT_NEAR(slow.at("from").get<double>(), 2e9, 200);
    EXPECT_NEAR(slow.at("to").get<double>(), 2e9 + 14000, 300);

    const std::string text = to_text(report);
    EXPECT_TRUE(contains(text, "2033-05-1") && contains(text, long_name)) << text;

    const std::string chart = os::read_file(host.options.svg_file, os::mebibyte).value().text;
    for (const std::string& part :
         {os::host_name(), std::string{"2033-05-1"}, std::string{"logarithmic"},
          std::string{"&lt;16 GB&gt; &amp; a longer name still<"}, std::string{"2 of them saved"},
          std::string{"1 failed"}, std::string{"BOINC's limit 50 min"},
          std::string{"boinc-retime's limit "}}) {
        EXPECT_TRUE(contains(chart, part)) << part;
    }
}

TEST(History, TakesAProjectByNameOrUrlAndListsThemForAWrongOne) {
    Host two_projects = fake::two_card_host();
    Project other = two_projects.projects.front();
    other.url = "http://stars.example/";
    other.name = "Stars";
    two_projects.projects.push_back(other);
    fake::Machine host{two_projects};
    host.add(fake::task_of("prime", 1h, 100h));
    host.boinc.add_task(other.url, fake::task_of("star", 1h, 100h));
    host.boinc.start();
    host.clock.advance(1min);
    ASSERT_EQ(host.run(commands::history).history.size(), 2U);

    for (const char* typed : {"sTARS", "https://stars.example"}) {
        host.options.history_project = typed;
        const std::vector<RunGroup> groups = host.run(commands::history).history;
        ASSERT_EQ(groups.size(), 1U) << typed;
        EXPECT_EQ(groups[0].project, other.url);
        EXPECT_FALSE(groups[0].tasks_per_day()) << "a minute is too short to tell";
    }
    host.options.history_project = "planets";
    const Error error = host.run(commands::history).error.value();
    EXPECT_EQ(error.failure(), Failure::usage);
    EXPECT_TRUE(contains(error.remedy(), "Primes and Stars"));
}

}  // namespace
}  // namespace retime::history
