// What people read: short by default, whole with --verbose.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "fake/machine.hpp"

namespace retime::for_people {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> lines_of(std::string_view text) {
    std::vector<std::string> lines;
    while (!text.empty()) lines.emplace_back(take_until(text, '\n'));
    return lines;
}

std::string text_of(fake::Machine& machine, const std::string& name, commands::Command command) {
    report::Report report = machine.run(command);
    EXPECT_FALSE(report.error);
    report.command = name;
    report.verbose = machine.options.output.verbose;
    return to_text(report);
}

// Eight projects with long names, and 800 tasks with long names of which few are alike.
Host crowded_host() {
    Host host = fake::two_card_host();
    const Project model = host.projects.front();
    host.projects.clear();
    for (int i = 0; i < 8; ++i) {
        Project& project = host.projects.emplace_back(model);
        project.url = fmt::format("http://project{}.example/", i);
        project.name = fmt::format("The Société for Distributed Computing, Branch {}", i);
    }
    return host;
}

TEST(TextOutput, FitsAScreenForAQueueOf800AndVerboseHasEveryTask) {
    fake::Machine machine{crowded_host()};
    const auto name_of = [](int i) { return fmt::format("h1_{:_>70}_{}_0", "O3AS", i); };
    for (int i = 0; i < 800; ++i) {
        machine.boinc.add_task(fmt::format("http://project{}.example/", i % 8),
                               fake::task_of(name_of(i), 1000s + i * 10s, 5000s + i * 100s,
                                             static_cast<std::size_t>(i % 3)));
    }
    machine.boinc.start();
    machine.clock.advance(5s);
    machine.options.dry_run = true;

    for (const auto& [name, command] : {std::pair{"status", &commands::status},
                                        {"doctor", &commands::doctor},
                                        {"fix", &commands::fix}}) {
        machine.options.output.verbose = false;
        const std::string text = text_of(machine, name, command);
        EXPECT_LE(lines_of(text).size(), 40U) << text;
        for (const std::string& line : lines_of(text)) {
            const auto is_first_byte = [](char byte) { return (byte & 0xc0) != 0x80; };
            EXPECT_LE(std::ranges::count_if(line, is_first_byte), 100) << line;
        }
        EXPECT_TRUE(contains(text, "--verbose")) << text;
        if (command == commands::doctor) continue;

        machine.options.output.verbose = true;
        const std::string whole = text_of(machine, name, command);
        for (const Risk& risk : machine.run(command).plan.risks) {
            ASSERT_TRUE(contains(whole, risk.task.name + ' ')) << name << risk.task.name;
        }
    }
}

TEST(TextOutput, LikeTasksShareARowAndChangesAreTimes) {
    fake::Machine machine;
    machine.options.speeds.given = {{fake::fast_card, Flops{700 * giga}},
                                    {fake::slow_card, Flops{100 * giga}}};
    for (const char* name : {"a", "b", "c"}) machine.add(fake::task_of(name, 1h, 5h));

    const std::string status = text_of(machine, "status", commands::status);
    const std::string fixed = text_of(machine, "fix", commands::fix);
    const std::string undone = text_of(machine, "undo", commands::undo);

    EXPECT_TRUE(contains(status, "  a and 2 like it  5.0 h     7.0 h  nvidia:1")) << status;
    // The two cards' mean speed is 4/7 of the fast one's, and the limit is 10 times 7 h under
    // either.
    EXPECT_TRUE(contains(fixed, "  3  5.0 h -> 5.1 days  60 min -> 105 min\n")) << fixed;
    EXPECT_TRUE(contains(undone, "  3  5.1 days -> 5.0 h  105 min -> 60 min\n")) << undone;
    EXPECT_FALSE(contains(fixed, "e+"));
}

TEST(TextOutput, ALongLineIsBrokenBetweenWordsButNotInACommand) {
    const std::string words(80, 'x');
    const report::Report report{
        .command = "history",
        .findings = {{FindingCode::card_idle, Severity::warning, words + " and then some more",
                      words + " run: sudo systemctl restart boinc-client"}}};

    EXPECT_TRUE(to_text(report).ends_with(
        fmt::format("warning: {0} and then\n  some more\n  {0} run:\n  sudo systemctl restart "
                    "boinc-client\n",
                    words)))
        << to_text(report);
}

TEST(TextOutput, ACommandThatIsTooLongForALineCanStillBePasted) {
    const std::string url(60, 'u');
    const report::Report report{.command = "history",
                                .findings = {{FindingCode::card_idle, Severity::info, "idle",
                                              "run boinc-retime move --project " + url +
                                                  " --app search --from cuda, or wait"}}};

    EXPECT_TRUE(to_text(report).ends_with("  run boinc-retime move --project " + url +
                                          " \\\n  --app search --from cuda, or wait\n"))
        << to_text(report);
}

}  // namespace
}  // namespace retime::for_people
