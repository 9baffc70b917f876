#include "retime/boinc/state_file.hpp"

#include <gtest/gtest.h>

#include "hosts.hpp"
#include "retime/boinc/rewrite.hpp"
#include "retime/model/text.hpp"
#include "scratch.hpp"

namespace retime::testing::state_file_test {
namespace {

const std::string clean = R"(<client_state>
<project>
  <master_url>http://a/</master_url>
</project>
<app_version>
  <app_name>app</app_name><platform>x</platform><flops>2.0</flops>
  <coproc><type>CUDA</type><count>0.5</count></coproc>
</app_version>
<workunit>
  <name>w</name><app_name>app</app_name>
  <rsc_fpops_bound>500.0</rsc_fpops_bound>
  <command_line>go</command_line>
</workunit>
<result>
  <name>t</name><wu_name>w</wu_name><platform>x</platform><state>2</state>
</result>
</client_state>
)";

std::string with(std::string_view old, std::string_view replacement, std::string text = clean) {
    return text.replace(text.find(old), old.size(), replacement);
}

boinc::DataDirFiles load(const std::string& text) {
    const Scratch folder;
    folder.write("client_state.xml", text);
    return boinc::read_data_dir(folder.path(), false);
}

TEST(StateFile, TheNextFileIsALeftoverToLoadOrElseASaveUnderWay) {
    const auto file_read = [](const std::string& next, bool client_is_running) {
        const Scratch folder;
        folder.write("client_state.xml", clean);
        folder.write("client_state_next.xml", next);
        return boinc::read_data_dir(folder.path(), client_is_running)
            .editable.state.path.filename();
    };
    EXPECT_EQ(file_read(clean, false), "client_state_next.xml");
    EXPECT_EQ(file_read(clean, true), "client_state.xml");
    EXPECT_EQ(file_read(with("</client_state>", ""), false), "client_state.xml");
}

TEST(StateFile, OddFormsReadAsTheCleanOne) {
    const std::string forms[] = {
        clean,
        with("go", "a&b > c"),
        with("go", "<word> x"),
        with("go", "x <word>"),
        with("go", "<![CDATA[a < b]]>"),
        with("<state>",
             "<stderr_out><![CDATA[<rsc_fpops_bound>1</rsc_fpops_bound></result>\x01]]></"
             "stderr_out><state>"),
        with("<state>", "<stderr_out><![CDATA[a]]> b </result> ]]></stderr_out><state>"),
        with("<state>", "<unknown><name>other</name></unknown><empty /><state>"),
        with("<workunit>", "<!-- <workunit> --><workunit kind=\"x\">"),
        with("<rsc_fpops_bound>", "<rsc_fpops_bound>1</rsc_fpops_bound><rsc_fpops_bound>"),
        with("500.0", "\r\n +5e2 <!-- raised -->"),
        with("500.0", "0x1f4"),
        with("500.0", "0500.000000"),
        with("500.0", "+500.000000"),
        with("<state>2", "<state>0x2"),
        with("<name>t<", "<name>&#116;<"),
        with("<flops>2.0</flops>", "<flops>2.0</flops><flops>0</flops>"),
        clean + std::string(10, '\0'),
    };
    for (const std::string& text : forms) {
        SCOPED_TRACE(text);
        const boinc::DataDirFiles snapshot = load(text);
        const Project& project = snapshot.host.projects.at(0);
        const Resources& resources = project.resources_of(project.tasks.at(0));
        EXPECT_EQ(project.tasks[0].name, "t");
        EXPECT_EQ(project.workunits.at(0).bound.value, Ops{500});
        EXPECT_EQ(resources.flops.value, Flops{2});
        EXPECT_EQ(resources.vendor, Vendor::nvidia);
        const Span span = project.workunits[0].bound.span;
        EXPECT_EQ(std::stod(text.substr(span.offset, span.length)), 500);
    }
}

TEST(StateFile, NumbersReadAsTheCLibraryReadsThem) {
    for (const std::string text : {"9007199254740993.000000", "18446744073709551615.000000",
                                   "18446744073709551616.000000", "-7.000000", ".000000"}) {
        EXPECT_EQ(load(with("500.0", text)).host.projects.at(0).workunits.at(0).bound.value,
                  Ops{std::stod(text)})
            << text;
    }
    for (const std::string text : {"0", "7", "197", "010", "0x10", "-010", "+9"}) {
        const auto files = load(with("<state>", "<exit_status>" + text + "</exit_status><state>"));
        EXPECT_EQ(files.host.projects.at(0).tasks.at(0).end.exit_status,
                  std::stoi(text, nullptr, 0))
            << text;
    }
}

// Names are passed eight bytes at a time, so each byte is tried at each place.
TEST(Scanner, OnlySpaceOrTheBracketEndsAName) {
    for (int byte = 1; byte < 256; ++byte) {
        for (std::size_t place = 1; place < 20; ++place) {
            const std::string start(place, 'n');
            const std::string whole = start + static_cast<char>(byte) + "end";
            const std::string text = "<" + whole + "></" + std::string(place % 9, 'x');
            boinc::Scanner scanner{text};
            scanner.next();
            EXPECT_TRUE(scanner.at(byte == '>' || std::isspace(byte) ? start : whole))
                << byte << " at " << place;
        }
    }
}

TEST(StateFile, WhatTheClientWouldMisreadIsRefusedWithItsLine) {
    const std::pair<std::string, std::string> cases[] = {
        {"", "line 1: the file is empty"},
        {"\xef\xbb\xbf" + clean, "line 1: the file starts with a byte-order mark"},
        {"\xff\xfe" + clean, "line 1: the file is saved as UTF-16"},
        {"<?xml version=\"1.0\"?>\n" + clean, "line 1: an XML declaration"},
        {"\n" + clean, "line 1: the first line is not"},
        {"<client_state></client_state>", "line 1: </client_state> needs a line of its own"},
        {with("</client_state>\n", ""), "line 17: the file is cut off"},
        {with("<command_line>", "secret <command_line>"), "line 12: there is stray text"},
        {with("go", "a < secret"), "line 12: <command_line> holds a stray '<'"},
        {with("500.0", "5,5"), "line 11: <rsc_fpops_bound> does not hold a finite number"},
        {with("500.0", "inf"), "line 11: <rsc_fpops_bound> does not hold a finite number"},
        {with("2.0", "1e99"), "line 6: <flops> is outside"},
        {with("</workunit>", ""), "line 9: <workunit> is never closed"},
        {with("<result>", std::string{"\0<result>", 9}), "line 1: <client_state> is never closed"},
    };
    for (const auto& entry : cases) {
        const std::string failure = failure_of([&] { load(entry.first); });
        EXPECT_TRUE(failure.starts_with("65: ") &&
                    contains(failure, "client_state.xml, " + entry.second))
            << failure;
        EXPECT_FALSE(contains(failure, "secret"));
    }
}

TEST(StateFile, EveryPrefixIsRefused) {
    for (std::size_t length = 0; length + 1 < clean.size(); ++length) {
        const std::string prefix = clean.substr(0, length);
        EXPECT_TRUE(boinc::reason_to_ignore(prefix)) << length;
        EXPECT_NE(failure_of([&] { boinc::parse_state(prefix, ""); }), "") << length;
    }
}

TEST(StateFile, DeepNestingIsRefusedWithoutExhaustingTheStack) {
    std::string nest;
    for (int i = 0; i < 100'000; ++i) nest += "<a>";
    EXPECT_TRUE(contains(failure_of([&] { load(with("<state>", nest)); }), "nested too deeply"));
}

TEST(StateFile, TasksThatTheClientWouldDiscardAreListed) {
    EXPECT_TRUE(contains(load(with("<wu_name>w", "<wu_name>v")).would_discard.at(0),
                         "its workunit is missing"));
    EXPECT_TRUE(
        contains(load(with("<state>", "<version_num>7</version_num><state>")).would_discard.at(0),
                 "app version is missing"));
}

TEST(StateFile, NamesMayRepeatAcrossProjects) {
    const std::string second =
        with("500.0", "900.0", with("http://a/", "http://b/", with("<client_state>", "")));
    const boinc::DataDirFiles snapshot = load(with("</client_state>\n", second));
    EXPECT_EQ(snapshot.host.projects.at(0).workunits.at(0).bound.value, Ops{500});
    EXPECT_EQ(snapshot.host.projects.at(1).workunits.at(0).bound.value, Ops{900});
}

TEST(Rewrite, AddsAnAbsentElementAndSuspendsReversibly) {
    const boinc::DataDirFiles before = load(clean);
    const Change dcf{
        {Field::dcf, "http://a/", "http://a/"}, 1, 2.5, "", before.host.projects[0].dcf.span};
    EXPECT_EQ(boinc::rewrite(before, {{dcf}}).state.text,
              with("</project>",
                   "<duration_correction_factor>2.500000</duration_correction_factor></project>"));

    const std::set<TaskId> task{{"http://a/", "t"}};
    const boinc::DataDirFiles suspended_by_us =
        load(boinc::rewrite(before, {.suspend = task}).state.text);
    EXPECT_TRUE(suspended_by_us.host.projects[0].tasks[0].suspended);
    EXPECT_EQ(boinc::rewrite(suspended_by_us, {.resume = task}).state.text, clean);
}

TEST(Rewrite, RefusesAnEditThatDoesNotReadBack) {
    const boinc::DataDirFiles before = load(clean);
    const Span elsewhere = before.host.projects[0].versions[0].resources.flops.span;
    const Change misplaced{{Field::bound, "http://a/", "w"}, 500, 900, "", elsewhere};
    EXPECT_TRUE(failure_of([&] { boinc::rewrite(before, {{misplaced}}); }).starts_with("70: "));
}

TEST(Rewrite, TheQuickCheckRefusesWhatTheFullOneDoes) {
    const auto verdict = [](const std::string& text, auto change_them) {
        const boinc::DataDirFiles files = load(text);
        const Project& project = files.host.projects[0];
        const AppVersion& version = project.versions.back();
        std::vector<Change> changes{
            {{Field::bound, "http://a/", "w"}, 500, 900, "", project.workunits[0].bound.span},
            {{Field::flops, "http://a/", key_of(version)}, 2, 3, "", version.resources.flops.span}};
        change_them(changes);
        const std::string failure = failure_of([&] { boinc::check_rewrite(files, {changes}); });
        EXPECT_EQ(failure, failure_of([&] { boinc::rewrite(files, {changes}); }));
        return failure.substr(0, 2);
    };
    const auto as_they_are = [](auto&) {};
    EXPECT_EQ(verdict(clean, as_they_are), "");
    EXPECT_EQ(verdict(with("500.0", " 500.0 "), as_they_are), "");
    EXPECT_EQ(verdict(clean, [](auto& all) { std::swap(all[0].span, all[1].span); }), "70");
    EXPECT_EQ(verdict(clean, [](auto& all) { all.push_back(all[0]); }), "70");
    EXPECT_EQ(verdict(clean, [](auto& all) { --all[0].span.length; }), "");
    EXPECT_EQ(verdict(clean, [](auto& all) { ++all[0].span.offset; }), "65");
    EXPECT_EQ(verdict(clean, [](auto& all) { all[0].new_value = 1e201; }), "65");
    EXPECT_EQ(verdict(clean, [](auto& all) { all[1].new_value = 1e-4; }), "65");

    const std::string twin =
        "<app_version><app_name>app</app_name><platform>x</platform><flops>2</flops></app_version>";
    EXPECT_EQ(verdict(with("<workunit>", twin + "<workunit>"), as_they_are), "70");

    // The longer number pushes the closing tag across the end of the client's 255-byte piece.
    const std::string last_line =
        "<workunit><name>w</name><app_name>app</app_name>"
        "<rsc_fpops_bound>500</rsc_fpops_bound></workunit>";
    const std::string cramped = clean.substr(0, clean.find("<workunit>")) + last_line +
                                std::string(240 - last_line.size(), ' ') + "</client_state>\n";
    EXPECT_EQ(verdict(cramped, as_they_are), "65");
}

TEST(Sample, ReadsAsItsDescriptionSays) {
    const boinc::DataDirFiles sample = boinc::read_data_dir(SAMPLE_FOLDER, false);
    ASSERT_EQ(sample.host.cards.size(), 2U);
    EXPECT_EQ(sample.host.cards[1].name, "GeForce GT 430");
    EXPECT_EQ(sample.host.cards[1].use, CardUse::used);
    EXPECT_EQ(sample.host.projects.at(0).tasks.size() + sample.host.projects.at(1).tasks.size(),
              10U);
    EXPECT_TRUE(sample.findings.empty());
}

}  // namespace
}  // namespace retime::testing::state_file_test
