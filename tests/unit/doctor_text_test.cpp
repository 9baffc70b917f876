// What doctor prints for a host with a long queue and every kind of trouble at once.
#include "lab_host.hpp"
#include "retime/report/report.hpp"

namespace retime::testing::lab::doctor_text_test {
namespace {

report::Report troubled_host() {
    Lab lab;
    lab.tasks.assign(800, {.estimate = 12 * hour, .due_in = 48 * hour});
    for (int i = 0; i < 20; ++i) {
        lab.tasks.push_back(ended(1, 2, 60 * i, "Using GeForce GTX 980"));
        lab.tasks.push_back(ended(0, 600, 600 * i, "Using GeForce GTX 1080"));
        lab.tasks.push_back(ended(197, 900, 60 * i));
        lab.options += tag(fmt::format("option{}", i), 1);
    }
    report::Report report{.command = "doctor", .data_dir = "/var/lib/boinc-client"};
    report.findings = lab.diagnose().findings;
    for (int i = 0; i < 30; ++i) {
        report.rules_in_force.push_back({url, "Lab", {Vendor::nvidia, 1, fmt::format("app{}", i)}});
    }
    return report;
}

void expect_one_screen(std::string_view text) {
    SCOPED_TRACE(std::string{text});
    EXPECT_LE(std::ranges::count(text, '\n'), 40);
    while (!text.empty()) EXPECT_LE(take_until(text, '\n').size(), 100U);
}

TEST(DoctorText, FitsOneScreenAndStartsWithTheWorst) {
    report::Report report = troubled_host();
    const std::string text = report::to_text(report);
    expect_one_screen(text);
    for (const char* part : {"error [card-failing]", "doctor --apply", "--verbose shows all"}) {
        EXPECT_TRUE(contains(text, part)) << part;
    }

    report.verbose = true;
    const std::string whole = report::to_text(report);
    for (const char* part :
         {"app29", "<option9>", "</device_num><app>search</app></exclude_gpu>"}) {
        EXPECT_TRUE(contains(whole, part)) << part;
    }
}

TEST(DoctorText, ARuleToPasteIsBrokenOnlyBetweenItsTags) {
    report::Report report = troubled_host();
    report.rules_in_force.clear();
    std::erase_if(report.findings,
                  [](const Finding& finding) { return finding.code != FindingCode::card_failing; });
    const std::string text = report::to_text(report);
    expect_one_screen(text);
    for (const std::string& part : {"<url>" + url + "</url>", std::string{"<app>search</app>"}}) {
        EXPECT_TRUE(contains(text, part)) << text;
    }
}

}  // namespace
}  // namespace retime::testing::lab::doctor_text_test
