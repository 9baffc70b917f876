// Several clients in one output. tests/cli gives the formats to the monitors' own parsers.
#include "retime/report/monitoring.hpp"

#include <gtest/gtest.h>

#include "retime/model/text.hpp"

namespace retime::report {
namespace {

Report client(const std::string& folder, double headroom, std::size_t restarts, double success) {
    Report report{.command = "status", .data_dir = folder, .min_headroom = 3};
    report.restart_stats = {restarts, WallTime{Seconds{success}}};
    report.plan.apps.push_back({"url", "name", "app", 2, 0, {}, {{CardId{}, {headroom}}}});
    if (headroom < 3) report.plan.risks.push_back({{"url", "t"}, Seconds{headroom}, Seconds{1}});
    return report;
}

Report unreadable(const std::string& folder) {
    return {.command = "status", .data_dir = folder, .error = Error{Failure::io, "no"}};
}

TEST(Monitoring, NagiosNamesTheWorstClientAndSumsUpAll) {
    const std::vector reports{client("/a", 10, 1, 900), client("/b", 2, 4, 400)};
    EXPECT_EQ(to_nagios(reports, WallTime{Seconds{1000}}),
              "BOINC-RETIME WARNING - /b, the worst of 2 clients: 1 task at risk; t is allowed 2 s "
              "and may need 1 s | tasks_at_risk=1;0;;0 least_headroom=2.000;3:;1:;0 restarts=5c "
              "since_success=600s\n");
}

TEST(Monitoring, AnUnreadableClientOutranksAWarningAndVoidsTheTotals) {
    std::vector reports{client("/a", 2, 0, 0), unreadable("/b")};
    EXPECT_EQ(to_nagios(reports, {}), "BOINC-RETIME UNKNOWN - /b, the worst of 2 clients: no\n");
    const std::string ad = to_classad(reports);
    for (const char* line : {"RetimeOk = false\n", "RetimeTasksAtRisk = undefined\n",
                             "RetimeError = undefined\n", "RetimeClient2Error = \"no\"\n"}) {
        EXPECT_TRUE(contains(ad, line)) << line;
    }
    reports.push_back(client("/c", 0.5, 0, 0));
    EXPECT_EQ(nagios_state(reports), NagiosState::critical);
}

TEST(Monitoring, UnreadableRecordsAreAWarningAndNoZero) {
    std::vector reports{client("/a", 10, 0, 0)};
    reports[0].restart_stats.reset();
    reports[0].findings.push_back({FindingCode::records_unreadable});
    EXPECT_EQ(nagios_state(reports), NagiosState::warning);
    EXPECT_FALSE(contains(to_prometheus(reports), "restarts"));
    EXPECT_FALSE(contains(to_prometheus(reports), "last_success"));
}

TEST(Monitoring, NagiosGivesNoAllClearThatItCannotVouchFor) {
    std::vector reports{client("/a", 10, 0, 0)};
    reports[0].client_was_running = true;
    for (const FindingCode code : {FindingCode::tasks_would_be_discarded,
                                   FindingCode::client_not_handled, FindingCode::client_unreachable,
                                   FindingCode::cards_unknown, FindingCode::run_unfinished}) {
        reports[0].findings = {{code}};
        EXPECT_EQ(nagios_state(reports), NagiosState::warning) << to_string(code);
    }
    reports[0].findings.clear();
    reports[0].devices = {{.id = "nvidia:1", .speed = Speed{Source::nominal}}};
    EXPECT_EQ(nagios_state(reports), NagiosState::ok) << "no task can be given that card";
    reports[0].devices[0].id = "nvidia:0";
    EXPECT_EQ(nagios_state(reports), NagiosState::warning);
    reports[0].plan.apps[0].cards.at(CardId{}).samples = 5;
    EXPECT_EQ(nagios_state(reports), NagiosState::ok);
}

TEST(Monitoring, AClientThatWasLeftOutVoidsTheTotalsOfAnAd) {
    std::vector reports{client("/a", 10, 0, 0)};
    EXPECT_TRUE(contains(to_classad(reports), "RetimeTasksAtRisk = 0\n"));
    reports[0].findings = {{FindingCode::client_not_handled}};
    EXPECT_TRUE(contains(to_classad(reports), "RetimeTasksAtRisk = undefined\n"));
}

TEST(Monitoring, PrometheusKeepsAMetricTogetherAndNeverRepeatsASeries) {
    std::vector reports{client("/a", 10, 0, 0), unreadable("/b")};
    reports[0].plan.apps.push_back(client("", 4, 0, 0).plan.apps[0]);
    const std::string text = to_prometheus(reports);
    EXPECT_TRUE(contains(text, "_up{data_dir=\"/a\"} 1\nboinc_retime_up{data_dir=\"/b\"} 0\n#"));
    const std::string app = R"({data_dir="/a",project="url",project_name="name",app="app")";
    EXPECT_TRUE(contains(text, "gauge\nboinc_retime_app_tasks" + app + "} 4\n#"));
    EXPECT_TRUE(
        text.ends_with("gauge\nboinc_retime_app_headroom_ratio" + app + ",card=\"nvidia:0\"} 4\n"));
}

}  // namespace
}  // namespace retime::report
