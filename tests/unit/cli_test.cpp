// From the command line, the variables and the file to a command's options. tests/cli has the
// program's messages and exit codes.
#include <gtest/gtest.h>

#include "retime/cli/settings.hpp"
#include "scratch.hpp"

namespace retime::cli {
namespace {

using Words = std::vector<std::string>;

commands::Options options_from(const Words& arguments, const Words& variables = {},
                               std::string_view file = "") {
    const testing::Scratch folder;
    folder.write("conf", file);
    const Invocation invocation = parse(arguments);
    return configure(invocation.options, invocation.settings, folder.path() / "conf", variables)
        .options;
}

std::string refusal_of(const Words& arguments, const Words& variables = {}) {
    return testing::failure_of([&] { options_from(arguments, variables); });
}

TEST(CommandLine, NamesTheCommandAndFillsItsOptions) {
    const Invocation invocation = parse({"move", "--project", "p", "--app", "a", "--from", "cuda",
                                         "--to", "cpu", "--count", "010", "--dry-run"});
    EXPECT_EQ(invocation.command, commands::move);
    EXPECT_EQ(invocation.options.move.request.to, "cpu");
    EXPECT_EQ(invocation.options.move.request.count, 10U);
    EXPECT_TRUE(invocation.options.dry_run);
    EXPECT_FALSE(invocation.options.move.confirmed);
}

TEST(CommandLine, HelpShowsEachKindOfValueAndRunsNothing) {
    const Invocation invocation = parse({"fix", "--help"});
    EXPECT_EQ(invocation.command, nullptr);
    for (const char* usage :
         {"--data-dir DIR", "--probe-dir DIR", "--headroom N", "--wait SECONDS",
          "--horizon SECONDS", "--speed CARD=GFLOPS", "--stop-command COMMAND", "--all  "}) {
        EXPECT_NE(invocation.help.find(usage), std::string::npos) << usage;
    }
}

TEST(Settings, AnOptionOutranksAVariableAndThatTheFile) {
    const commands::Options options =
        options_from({"fix", "--wait", "1"}, {"BOINC_RETIME_WAIT=2", "BOINC_RETIME_HORIZON=2"},
                     "wait = 3\nhorizon = 3\nprobe-timeout = 3");
    EXPECT_EQ(options.restart.wait, Seconds{1});
    EXPECT_EQ(options.restart.horizon, Seconds{2});
    EXPECT_EQ(options.speeds.probe_timeout, Seconds{3});
}

TEST(Settings, SpeedsMergeCardByCard) {
    const CardId first{Vendor::nvidia, 0};
    const CardId second{Vendor::amd, 1};
    const commands::Options options =
        options_from({"fix", "--speed", "nvidia:0=1"}, {"BOINC_RETIME_SPEED=nvidia:0=2, amd:1=3"});
    EXPECT_EQ(options.speeds.given, (GivenSpeeds{{first, Flops{giga}}, {second, Flops{3 * giga}}}));
    EXPECT_EQ(options.speeds.configured, std::set{second});
}

TEST(Settings, MaxLossIsACapOnlyWhereItIsSet) {
    const plan::Policy policy =
        options_from({"fix"}, {}, "[project a.example]\nmax-loss = 120\n[project b.example]")
            .policy;
    EXPECT_FALSE(policy.max_loss_is_set);
    EXPECT_TRUE(policy.for_project("http://a.example/").max_loss_is_set);
    EXPECT_FALSE(policy.for_project("http://b.example/").max_loss_is_set);
}

TEST(Settings, AWrongValueIsNamedAsItWasSpelledEvenWhereOutranked) {
    EXPECT_EQ(refusal_of({"fix", "--headroom", "0"}),
              "64: --headroom must be a number from 1 to 1000000, not '0'");
    EXPECT_EQ(refusal_of({"fix", "--headroom", "5"}, {"BOINC_RETIME_HEADROOM=nan"}),
              "78: BOINC_RETIME_HEADROOM must be a number from 1 to 1000000, not 'nan'");
    EXPECT_EQ(refusal_of({"fix", "--stop-command", "true"}),
              "64: --stop-command needs --start-command");
}

}  // namespace
}  // namespace retime::cli
