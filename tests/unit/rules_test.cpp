#include "retime/boinc/rules.hpp"

#include <gtest/gtest.h>

#include "retime/boinc/client_config.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"

namespace retime::boinc {
namespace {

const ExcludeGpu first{"https://a.example/?x=1&y=<2>", "search", {Vendor::nvidia, 1}};
const ExcludeGpu second{"https://b.example/", "sieve", {Vendor::amd, 0}};

TEST(Rules, GoIntoEveryFormOfTheFileAndLeaveNoTrace) {
    for (const std::string text :
         {"", "\n",
          "<!--\nA comment.\n-->\n<cc_config>\n  <log_flags>\n  </log_flags>\n</cc_config>\n",
          "<cc_config>\r\n<options>\r\n</options>\r\n</cc_config>\r\n",
          "<cc_config>\r\n</cc_config>",
          "<cc_config><options><ncpus>2</ncpus></options></cc_config>",
          "<?xml version='1.0'?>\n<cc_config><!-- <options> --><options></options></cc_config>"}) {
        SCOPED_TRACE(text);
        const std::string one = with_rules(text, "file", {first});
        const std::string both = with_rules(one, "file", {second});
        EXPECT_EQ(rules_in(both, "file"), (std::vector{second, first}));
        EXPECT_EQ(std::ranges::count(both, '\r'),
                  contains(text, "\r") ? std::ranges::count(both, '\n') : 0);
        EXPECT_EQ(without_rules(both, "file", {second}), one);
        EXPECT_EQ(without_rules(both, "file", {first, second}), text);
    }
}

TEST(Rules, AnOptionThatTheUserAddedToOurFrameStays) {
    std::string text = with_rules("", "file", {first});
    text.insert(text.find("</options>"), "<use_all_gpus>1</use_all_gpus>");
    const ClientConfig config = parse_client_config(without_rules(text, "file", {first}));
    EXPECT_TRUE(config.use_all_gpus);
    EXPECT_TRUE(config.exclusions.empty());
}

TEST(Rules, AFileThatTheClientWouldNotReadWholeIsRefused) {
    for (const std::string text : {"\xef\xbb\xbf<cc_config></cc_config>", "\xff\xfe<",
                                   "<options></options>", "<cc_config><options></cc_config>"}) {
        try {
            with_rules(text, "file", {first});
            ADD_FAILURE() << text;
        } catch (const Error& error) {
            EXPECT_EQ(error.failure(), Failure::bad_input) << text;
        }
    }
}

TEST(ShellWord, KeepsAStrangersTextOneWord) {
    EXPECT_EQ(shell_word("https://a.example/b_c"), "https://a.example/b_c");
    EXPECT_EQ(shell_word("a; rm $HOME"), "'a; rm $HOME'");
    EXPECT_EQ(shell_word("it's"), "'it'\\''s'");
    EXPECT_EQ(shell_word(""), "''");
}

}  // namespace
}  // namespace retime::boinc
