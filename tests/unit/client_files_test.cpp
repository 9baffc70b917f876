// The client's smaller files: cc_config.xml, coproc_info.xml, app_info.xml and the job log.
#include <gtest/gtest.h>

#include "hosts.hpp"
#include "retime/boinc/app_config.hpp"
#include "retime/boinc/app_info.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/boinc/job_log.hpp"
#include "retime/boinc/names.hpp"
#include "retime/client/state.hpp"
#include "retime/model/text.hpp"
#include "scratch.hpp"

namespace retime::testing::client_files_test {
namespace {

std::string config_with(const std::string& options) {
    return "<cc_config>\n<options>\n" + options + "\n</options>\n</cc_config>\n";
}

TEST(Config, IsReadInEveryFormThatTheClientReads) {
    for (const std::string& text :
         {config_with("<use_all_gpus>1</use_all_gpus>"), config_with("<use_all_gpus />"),
          config_with("note <new><a>1</a></new><use_all_gpus> 2 </use_all_gpus>"),
          "<?xml version=\"1.0\"?>\r\n<!-- mine -->" + config_with("<use_all_gpus/>")}) {
        const boinc::ClientConfig config = boinc::parse_client_config(text);
        EXPECT_TRUE(config.use_all_gpus && !config.problem) << text;
    }
}

TEST(Config, WhatTheClientIgnoresIsIgnoredWithAWarning) {
    const std::pair<std::string, std::string> cases[] = {
        {"\xef\xbb\xbf" + config_with("<use_all_gpus/>"), "byte-order mark"},
        {"hello " + config_with("<use_all_gpus/>"), "does not start with <cc_config>"},
        {"<cc_config><use_all_gpus>1</use_all_gpus></cc_config>", "outside <options>"},
        {config_with("<use_all_gpus>true</use_all_gpus>"), "must hold 0 or 1"},
        {config_with("<ncpus>4<ncpus><use_all_gpus/>"), "is not closed"},
        {config_with("<exclude_gpu><device_num>1</device_num></exclude_gpu>"), "has no <url>"},
        {config_with("<exclude_gpu><url>a</url><type>nvidia</type></exclude_gpu>"),
         "has a <type> other"},
    };
    for (const auto& [text, cause] : cases) {
        const boinc::ClientConfig config = boinc::parse_client_config(text);
        EXPECT_TRUE(!config.use_all_gpus && config.exclusions.empty()) << text;
        EXPECT_TRUE(config.problem && contains(config.problem->cause, cause)) << text;
    }
}

TEST(Config, KeepsWhatCameBeforeAMistake) {
    const auto config =
        boinc::parse_client_config("<cc_config><options><use_all_gpus/></optoins><cc_config>");
    EXPECT_TRUE(config.use_all_gpus && config.problem);
}

TEST(Config, AbortOnExitCountsWhereverItStandsButInAComment) {
    EXPECT_TRUE(boinc::parse_client_config("junk <abort_jobs_on_exit/>").abort_jobs_on_exit);
    EXPECT_FALSE(boinc::parse_client_config(config_with("<!-- <abort_jobs_on_exit/> -->"))
                     .abort_jobs_on_exit);
    EXPECT_FALSE(
        boinc::parse_client_config(config_with("<abort_jobs_on_exit>0</abort_jobs_on_exit>"))
            .abort_jobs_on_exit);
}

TEST(Config, AnUnknownChildWidensAnExclusion) {
    const auto config = boinc::parse_client_config(config_with(
        "<exclude_gpu><url>a</url><plan_class>x</plan_class><device>1</device></exclude_gpu>"));
    const Exclusion& rule = config.exclusions.at(0).rule;
    EXPECT_TRUE(!rule.card && !rule.vendor && rule.app.empty());
}

TEST(Config, TakesMoreOptionsWhateverItLacks) {
    for (const std::string& text :
         {config_with("<no_gpus/>"), std::string{"<cc_config></cc_config>"}, std::string{}}) {
        const auto config =
            boinc::parse_client_config(boinc::with_options(text, "<use_all_gpus/>"));
        EXPECT_TRUE(config.use_all_gpus && !config.problem) << text;
        EXPECT_EQ(config.no_gpus, contains(text, "no_gpus"));
    }
    const auto damaged = boinc::parse_client_config(
        boinc::with_options("<cc_config><options><no_gpus/><oops>", "<use_all_gpus/>"));
    EXPECT_TRUE(damaged.use_all_gpus && damaged.no_gpus);
}

TEST(Names, MatchTheClients) {
    EXPECT_EQ(boinc::comparable_url("Example.ORG//Home"),
              boinc::comparable_url("https://example.org/Home/"));
    EXPECT_NE(boinc::comparable_url("http://example.org/home/"),
              boinc::comparable_url("http://example.org/Home/"));
    EXPECT_EQ(boinc::file_stem("https://a-b.org:80/x_y/"), "a-b.org_80_x_y");
}

std::string opencl_card(const std::string& version, const std::string& memory) {
    return "<ati_opencl><name>R <x></name><opencl_device_version>OpenCL " + version +
           " AMD</opencl_device_version><global_mem_size>" + memory +
           "</global_mem_size></ati_opencl>";
}

TEST(Cards, OpenClOnesAreEquivalentByVersionAndMemory) {
    const std::string text = "<coprocs>" + opencl_card("1.2", "900") + opencl_card("2.0", "100") +
                             opencl_card("2.0", "71") + opencl_card("2.0", "69") +
                             "<warning>a < b</warning></coprocs>";
    const auto uses = [&](const std::string& options) {
        std::string letters;
        for (const Card& card :
             boinc::parse_cards(text, "", boinc::parse_client_config(config_with(options)))) {
            letters += to_string(card.use).front();
        }
        return letters;
    };
    EXPECT_EQ(uses(""), "luul");
    EXPECT_EQ(uses("<use_all_gpus/>"), "uuuu");
    EXPECT_EQ(uses("<ignore_ati_dev>1</ignore_ati_dev><ignore_nvidia_dev>2</ignore_nvidia_dev>"),
              "liuu");
    EXPECT_EQ(uses("<no_gpus/>"), "iiii");
    EXPECT_EQ(
        uses("<coproc><type>ATI</type><count>2</count><device_nums>0 3</device_nums></coproc>"),
        "uiiu");
    EXPECT_EQ(boinc::parse_cards(text, "", {}).front().name, "R <x>");
}

TEST(Cards, AddressesAreDecimalInTheFile) {
    const auto cards = boinc::parse_cards(
        "<coprocs><coproc_cuda><pci_info><bus_id>27</bus_id></pci_info></coproc_cuda></coprocs>",
        "", {});
    EXPECT_EQ(cards.at(0).pci, "0000:1b:00");
}

TEST(Cards, AFileThatIsCutOffIsRefused) {
    EXPECT_EQ(failure_of([] { boinc::parse_cards("<coprocs>\n<coproc_cuda>", "f", {}); }),
              "65: f, line 2: <coproc_cuda> is never closed");
}

TEST(AppInfo, AVersionLoadsOnlyWithItsAppAndFiles) {
    const std::string text =
        "\xef\xbb\xbf<app_info><app><name>a</name></app><file_info><name>f</name></file_info>"
        "<app_version><app_name>a</app_name><file_ref><file_name>f</file_name></file_ref></"
        "app_version>"
        "<app_version><app_name>b</app_name></app_version></app_info>";
    EXPECT_EQ(boinc::parse_app_info(text, [](const auto&) { return true; }).versions.size(), 1U);
    EXPECT_EQ(boinc::parse_app_info(text, [](const auto&) { return false; }).versions.size(), 0U);
}

TEST(AppInfo, AFileWithAUrlDoesNotCount) {
    const std::string text =
        "<app_info><app><name>a</name></app><file><name>f</name><url>u</url></file>"
        "<app_version><app_name>a</app_name><file_ref><file_name>f</file_name></file_ref></"
        "app_version></app_info>";
    EXPECT_TRUE(boinc::parse_app_info(text, [](const auto&) { return true; }).versions.empty());
}

TEST(AppConfig, SetsSharesAsTheClientWould) {
    const auto share_under = [](const std::string& entries,
                                const std::string& closing = "</app_config>") {
        Scene scene;
        boinc::apply_app_config("<app_config>" + entries + closing, scene.project());
        return scene.project().versions[0].resources.gpus;
    };
    const std::string app =
        "<app><name>app</name><gpu_versions><gpu_usage>.5</gpu_usage><cpu_usage>1</cpu_usage></"
        "gpu_versions></app>";
    EXPECT_EQ(share_under(app), 0.5);
    EXPECT_EQ(share_under(app + "note"), 1);
    EXPECT_EQ(share_under("<app_version><app_name>app</app_name><plan_class>cuda</"
                          "plan_class><ngpus>.25</ngpus></app_version>" +
                          app),
              0.25);
    EXPECT_EQ(
        share_under(
            "<app><name>app</name><gpu_versions><gpu_usage>.5</gpu_usage></gpu_versions></app>"),
        1);
    EXPECT_EQ(share_under(app, "<app_config>"), 1);
}

TEST(JobLog, KeepsTheLastWholeLines) {
    const auto jobs = boinc::parse_job_log(
        "1 ue 1 ct 1 fe 1 nm too-old et 1 es 0\n"
        "2 ue 10.0 ct 1 fe 5000 nm a et 9 fe 7 name et 20.5 es 0\r\n"
        "3 ue 10.0 ct 1 fe 5000 nm failed et 1 es 197\n"
        "4 ue 10.0 ct 1 fe 5000 nm no-status et 30\n"
        "5 ue 10.0 ct 1 fe 50",
        2);
    ASSERT_EQ(jobs.size(), 2U);
    EXPECT_EQ(jobs[0].flops, Flops{500});
    EXPECT_EQ(jobs[0].task, "a et 9 fe 7 name");
    EXPECT_EQ(jobs[0].elapsed, Seconds{20.5});
    EXPECT_EQ(jobs[0].finished, WallTime{Seconds{2}});
    EXPECT_EQ(jobs[1].elapsed, Seconds{30});
}

TEST(LiveProgress, ThatTheClientInventsIsLeftOut) {
    const auto fraction_taken = [](double shown) {
        Scene scene;
        client::add_live_progress(
            scene.host,
            {{.id = {"http://a/", "task0"}, .elapsed = Seconds{100}, .fraction_done = shown}});
        return scene.project().tasks[0].progress->fraction_done;
    };
    EXPECT_EQ(fraction_taken(0.632121), 0) << "1 - 1/e, after one estimate";
    EXPECT_EQ(fraction_taken(0.6), 0.6);
}

TEST(LiveProgress, ThatFollowsAnOldEstimateGivesAwayTheLimitInForce) {
    for (const double change : {0.25, 0.4, 2.0, 9.0}) {
        for (const double fraction_saved : {0.0, 0.6}) {
            Scene scene;  // estimated at 100 s, and allowed 1,000 s
            scene.host.client_version = {8, 2, 15};
            scene.project().versions[0].resources.flops.value = server_flops * change;
            Task& task = scene.project().tasks[0];
            task.progress = Progress{.saved = Seconds{99}, .fraction_saved = fraction_saved};

            client::add_live_progress(scene.host, {{.id = {"http://a/", "task0"},
                                                    .elapsed = Seconds{100},
                                                    .fraction_done = 0.632121}});

            const bool is_real = fraction_saved > 0;
            EXPECT_EQ(task.progress->fraction_done > 0, is_real);
            EXPECT_NEAR(task.progress->limit_in_force.value_or(Seconds{}).count(),
                        is_real ? 0 : 1000, 1);
        }
    }
}

TEST(Text, ControlsAndStrayBytesAreShownNotSent) {
    EXPECT_EQ(printable("a\x1b[2J\n\xe9 \xc2\x9b \xc3\xa9 \xe2\x82"),
              "a\\x1b[2J\\x0a\\xe9 \\xc2\\x9b \xc3\xa9 \\xe2\\x82");
}

}  // namespace
}  // namespace retime::testing::client_files_test
