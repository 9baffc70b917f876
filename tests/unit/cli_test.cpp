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
         {"--data-dir DIR", "--probe-dir DIR", "--headroom N", "--wait TIME", "--horizon TIME",
          "--speed CARD=GFLOPS", "--stop-command COMMAND", "--all  "}) {
        EXPECT_NE(invocation.help.find(usage), std::string::npos) << usage;
    }
}

std::string advice_for(const Words& arguments) {
    const auto error = failure_of([&] { parse(arguments); });
    return error && error->failure() == Failure::usage ? error->remedy() : "accepted";
}

TEST(CommandLine, ASlipGetsASuggestion) {
    EXPECT_EQ(advice_for({"stauts"}), "did you mean status?");
    EXPECT_EQ(advice_for({"FIX"}), "did you mean fix?");
    EXPECT_EQ(advice_for({"hist"}), "did you mean history?");
    EXPECT_EQ(advice_for({"version"}), "did you mean --version?");
    EXPECT_EQ(advice_for({"help", "docter"}), "did you mean doctor?");
    EXPECT_EQ(advice_for({"frobnicate"}), "`boinc-retime help` lists the commands");
    EXPECT_EQ(advice_for({"--json", "fix"}), "begin with `boinc-retime fix`");
    for (const char* slip : {"--dryrun", "--dry", "-dry-run", "dry-run", "--dry_run=1"}) {
        EXPECT_EQ(advice_for({"fix", slip}), "did you mean --dry-run?") << slip;
    }
    EXPECT_EQ(advice_for({"move", "--projcet", "p"}), "did you mean --project?");
    EXPECT_EQ(advice_for({"fix", "--svg", "x"}), "--svg is for history");
    EXPECT_EQ(advice_for({"fix", "--nonsense"}), "`boinc-retime help fix` lists the options");
}

TEST(CommandLine, HelpHasOnlyWhatAffectsTheCommandButTheRestIsAccepted) {
    const std::string help = parse({"help", "history"}).help;
    EXPECT_EQ(help, parse({"history", "-h"}).help);
    EXPECT_NE(help.find("--svg FILE"), std::string::npos);
    EXPECT_EQ(help.find("--max-loss"), std::string::npos);
    EXPECT_EQ(advice_for({"history", "--max-loss", "5", "--force", "--"}), "accepted");
    EXPECT_EQ(parse({"help"}).help, parse({"--help"}).help);
}

TEST(CommandLine, EveryCommandAcceptsEverySharedOptionOfTheFirstRelease) {
    for (const std::string command :
         {"status", "probe", "fix", "undo", "watch", "history", "doctor", "move", "config"}) {
        Words words{command,   "--json",
                    "--quiet", "--dry-run",
                    "--force", "--detailed-exit-code",
                    "--all",   "--allow-card-change"};
        Words with_values{"config",       "data-dir",      "speed",     "headroom",
                          "min-headroom", "max-loss",      "wait",      "horizon",
                          "stop-command", "start-command", "probe-dir", "probe-timeout"};
        if (command == "move")
            with_values.insert(with_values.end(), {"project", "app", "from", "to"});
        for (const std::string& name : with_values) words.push_back("--" + name + "=1");
        EXPECT_EQ(advice_for(words), "accepted") << command;
    }
}

TEST(Settings, ATimeMayHaveUnits) {
    for (const auto& [text, seconds] : std::map<std::string, double>{{"90", 90},
                                                                     {"1e3", 1000},
                                                                     {"90s", 90},
                                                                     {"10m", 600},
                                                                     {"10 min", 600},
                                                                     {"2H", 7200},
                                                                     {"1.5h", 5400},
                                                                     {"1h30m", 5400},
                                                                     {"4.0 days", 345600},
                                                                     {"1 d 1 s", 86401}}) {
        EXPECT_EQ(options_from({"fix", "--wait", text}).restart.wait, Seconds{seconds}) << text;
    }
    for (const char* text :
         {"10x", "m", "10ms", "1h30", "1m1h", "1m1m", "1,5h", "-5m", "1..5h", "nan", "20000d"}) {
        EXPECT_TRUE(refusal_of({"fix", "--wait", text}).starts_with("64: --wait must be")) << text;
    }
}

TEST(Settings, ASectionMayNameItsProjectInAnyCaseButItsUrlOutranksThat) {
    const plan::Policy policy =
        options_from({"fix"}, {},
                     "[Project the GRID]\nheadroom = 20\n[project b.example]\nheadroom = 30")
            .policy;
    EXPECT_EQ(policy.for_project(Project{"http://a.example/", "The Grid"}).headroom, 20);
    EXPECT_EQ(policy.for_project(Project{"http://b.example/", "The Grid"}).headroom, 30);
    EXPECT_EQ(policy.for_project(Project{"http://c.example/", "Grid"}).headroom, 10);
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
    EXPECT_TRUE(policy.for_project(Project{"http://a.example/"}).max_loss_is_set);
    EXPECT_FALSE(policy.for_project(Project{"http://b.example/"}).max_loss_is_set);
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
