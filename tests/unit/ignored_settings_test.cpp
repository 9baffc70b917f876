// Each way in which a setting comes to nothing, beside the setting as it should be.
#include "lab_host.hpp"

namespace retime::testing::lab::settings_test {
namespace {

struct Case {
    std::string name;
    std::string Lab::*file;
    std::string wrong;
    std::string right;
    std::vector<std::string> parts;
    Severity severity = Severity::warning;
};

std::string app(const std::string& inside) {
    return tag("app", tag("name", "search") + inside);
}

std::string version(const std::string& plan_class, const std::string& inside) {
    return tag("app_version", tag("app_name", "search") + tag("plan_class", plan_class) + inside);
}

std::string exclusion(const std::string& inside, const std::string& project = url) {
    return tag("exclude_gpu", tag("url", project) + inside);
}

const std::string limit = tag("max_concurrent", 2);
const std::string half = tag("gpu_usage", 0.5);
const std::string shares = tag("gpu_versions", half + tag("cpu_usage", 0.1));
const std::string ngpus = tag("ngpus", 0.5);
const std::string all_gpus = tag("use_all_gpus", 1);
const std::string card_1 = tag("device_num", 1);
constexpr auto in_app_config = &Lab::app_config;
constexpr auto in_options = &Lab::options;

const Case cases[] = {
    {"MisspeltApp",
     in_app_config,
     tag("app", tag("name", "serach") + limit),
     app(limit),
     {"serach", "app_config.xml, line 2", "<name>search</name>", "--read_cc_config"}},
    {"AppThatMayComeLater",
     in_app_config,
     tag("app", tag("name", "sieve") + limit),
     app(limit),
     {"sieve"},
     Severity::info},
    {"AppWithoutAName", in_app_config, tag("app", limit), app(limit), {"<name>search</name>"}},
    {"WrongPlanClass",
     in_app_config,
     version("cuda55", ngpus),
     version("cuda42", ngpus),
     {"cuda55", "<plan_class>cuda42</plan_class>"}},
    {"NoPlanClass",
     in_app_config,
     tag("app_version", tag("app_name", "search") + ngpus),
     version("cuda42", ngpus),
     {"<plan_class>cuda42</plan_class>"}},
    {"ClassThatMayComeLater",
     in_app_config,
     version("cuda42", ngpus) + version("cuda55", ngpus),
     version("cuda42", ngpus),
     {"cuda55"},
     Severity::info},
    {"GpuUsageAlone",
     in_app_config,
     app(tag("gpu_versions", half)),
     app(shares),
     {"<gpu_usage>", "<cpu_usage>0.1</cpu_usage>"}},
    {"CpuUsageOfZero",
     in_app_config,
     app(tag("gpu_versions", half + tag("cpu_usage", 0))),
     app(shares),
     {"<cpu_usage>0.1</cpu_usage>"}},
    {"GpuUsageOutsideGpuVersions",
     in_app_config,
     app(half),
     app(shares),
     {"<gpu_usage>", "<gpu_versions>"}},
    {"MaxConcurrentInAVersion",
     in_app_config,
     version("cuda42", limit),
     app(limit),
     {"<max_concurrent> in <app_version>", "into <app>"}},
    {"ProjectLimitInAnApp",
     in_app_config,
     app(tag("project_max_concurrent", 1)),
     tag("project_max_concurrent", 1),
     {"into <app_config>"}},
    {"DeviceNumInGpuVersions",
     in_app_config,
     app(tag("gpu_versions", half + tag("cpu_usage", 1) + card_1)),
     app(shares),
     {"<device_num>", "<exclude_gpu>"}},
    {"DecimalComma",
     in_app_config,
     version("cuda42", tag("avg_ncpus", "0,5")),
     version("cuda42", tag("avg_ncpus", 0.5)),
     {"<avg_ncpus>0.5</avg_ncpus>"}},
    {"SecondEntryForAnApp",
     in_app_config,
     app(limit) + app(shares),
     app(limit + shares),
     {"<max_concurrent> has no effect"}},
    {"LongCommandLine",
     in_app_config,
     version("cuda42", tag("cmdline", std::string(256, 'x'))),
     version("cuda42", tag("cmdline", std::string(255, 'x'))),
     {"<cmdline>"}},
    {"OptionInAppConfig", in_app_config, all_gpus, app(limit), {"<options> in cc_config.xml"}},

    {"UnknownOption",
     in_options,
     tag("use_all_coprocessors", 1),
     all_gpus,
     {"<use_all_coprocessors>", "<use_all_gpus>", "cc_config.xml, line 2", "restart BOINC"}},
    {"MisspeltOption",
     in_options,
     tag("ignore_nvida_dev", 0),
     tag("dont_use_anything", 0),
     {"<ignore_nvidia_dev>"}},
    {"Capitals", in_options, tag("USE_ALL_GPUS", 1), all_gpus, {"<use_all_gpus>"}},
    {"InventedOption",
     in_options,
     tag("turbo", 1),
     tag("turbo", 0),
     {"<turbo>", "no such setting"}},
    {"WordForAFlag", in_options, tag("fetch_on_update", "true"), "<fetch_on_update/>", {"0 or 1"}},
    {"FractionForACount", in_options, tag("ncpus", "1.5"), tag("ncpus", -1), {"one whole number"}},
    {"LogFlagAmongOptions",
     in_options,
     tag("cpu_sched", 1),
     "<!-- <cpu_sched>1</cpu_sched> -->",
     {"<log_flags>"}},
    {"AppSettingAmongOptions", in_options, limit, "", {"app_config.xml"}},
    {"SetTwice",
     in_options,
     all_gpus + tag("use_all_gpus", 0),
     all_gpus + all_gpus,
     {"line 3 replaces it"}},
    {"TooNewForTheClient",
     in_options,
     tag("prioritize_gpu", 1),
     tag("dont_use_docker", 1),
     {"7.20.5", "8.2.9"}},
    {"ForgottenAtSecondOptions",
     in_options,
     tag("ignore_nvidia_dev", 1) + "</options><options>",
     "</options><options>" + tag("ignore_nvidia_dev", 1),
     {"second <options>"}},
    {"IgnoredCardIsAbsent",
     in_options,
     tag("ignore_nvidia_dev", 2),
     tag("ignore_nvidia_dev", 2) + tag("ignore_nvidia_dev", 3) + tag("ignore_nvidia_dev", 4),
     {"card 2", "0 or 1"}},
    {"AllGpusAndNone",
     in_options,
     all_gpus + tag("no_gpus", 1),
     all_gpus + tag("no_gpus", 0),
     {"<no_gpus>"},
     Severity::info},
    {"ExclusiveAppWithItsFolder",
     in_options,
     tag("exclusive_gpu_app", "/usr/bin/blender"),
     tag("exclusive_gpu_app", "blender"),
     {"<exclusive_gpu_app>blender<"}},
    {"ExclusiveAppWithALongName",
     in_options,
     tag("exclusive_app", "a-very-long-game-name"),
     tag("exclusive_app", "a-very-long-gam"),
     {">a-very-long-gam<"}},
    {"ExclusiveAppOfBoincs",
     in_options,
     tag("exclusive_app", "boincmgr"),
     tag("exclusive_app", "steam"),
     {"\"boinc\""}},
    {"RuleWithCapitalsInItsUrl",
     in_options,
     exclusion(card_1, "http://localhost:9/LAB/"),
     exclusion(card_1),
     {"exclude_gpu", tag("url", url).substr(0, url.size())}},
    {"RuleForAnotherProject",
     in_options,
     exclusion(card_1, "http://elsewhere.example/"),
     exclusion(card_1),
     {"exclude_gpu"},
     Severity::info},
    {"RuleForAnAbsentCard",
     in_options,
     exclusion(tag("device_num", 2)),
     exclusion(card_1),
     {"exclude_gpu", "card 2"}},
    {"RuleForAnAbsentVendor",
     in_options,
     exclusion(card_1 + tag("type", "ATI")),
     exclusion(card_1 + tag("type", "NVIDIA")),
     {"<type>NVIDIA</type>"},
     Severity::info},
    {"RuleForAMisspeltApp",
     in_options,
     exclusion(card_1 + tag("app", "Search")),
     exclusion(card_1 + tag("app", "search")),
     {"<app>search</app>"}},
    {"RuleForTwoCards",
     in_options,
     exclusion(tag("device_num", 0) + card_1),
     exclusion(card_1),
     {"of its own"}},
};

class IgnoredSetting : public ::testing::TestWithParam<Case> {};

TEST_P(IgnoredSetting, IsNamedUntilItIsMended) {
    const Case& chosen = GetParam();
    Lab lab;
    lab.*chosen.file = chosen.wrong;
    EXPECT_TRUE(is_one(lab.findings(FindingCode::setting_ignored), chosen.severity, chosen.parts));

    lab.*chosen.file = chosen.right;
    EXPECT_EQ(text_of(lab.findings(FindingCode::setting_ignored)), "");
}

INSTANTIATE_TEST_SUITE_P(, IgnoredSetting, ::testing::ValuesIn(cases),
                         [](const auto& chosen) { return chosen.param.name; });

TEST(IgnoredSettings, AHealthyHostHasNoFinding) {
    EXPECT_EQ(text_of(Lab{}.diagnose().findings), "");
}

TEST(IgnoredSettings, AFileInTheWrongPlaceIsNamedUnlessTheRealFileIsThere) {
    for (const char* name :
         {"app_config.xml", "projects/app_config.xml",
          "projects/localhost_9_lab/app_config.xml.txt",
          "projects/localhost_9_lab/app_config.xml.xml", "projects/localhost_9_lab/App_Config.xml",
          "projects/localhost_9_lab/APP_CONFIG.XML", "projects/localhost_9_lab/app-config.xml"}) {
        Lab lab;
        lab.other_files[name] = tag("app_config", app(limit));
        EXPECT_TRUE(is_one(lab.findings(FindingCode::setting_ignored), Severity::warning,
                           {name, "localhost_9_lab/app_config.xml, and run"}));
        lab.app_config = app(limit);
        EXPECT_EQ(text_of(lab.findings(FindingCode::setting_ignored)), "");
    }
}

TEST(IgnoredSettings, AMisnamedCcConfigIsNamedUnlessTheRealFileIsThere) {
    for (const char* name : {"cc_config.xml.txt", "CC_Config.xml", "cc-config.xml"}) {
        Lab lab;
        lab.other_files[name] = tag("cc_config", "");
        EXPECT_EQ(text_of(lab.findings(FindingCode::setting_ignored)), "");
        lab.cc_config_name = name;
        EXPECT_TRUE(is_one(lab.findings(FindingCode::setting_ignored), Severity::warning,
                           {name, "/cc_config.xml, and run"}));
    }
}

TEST(IgnoredSettings, AChangeThatTheClientHasNotReadIsNamed) {
    for (const double read_after : {-1.0, 1.0}) {
        Lab lab;
        lab.change_input = [&](doctor::DoctorInput& input) {
            input.config_read_at = input.files.cc_config->status.changed() + Seconds{read_after};
        };
        EXPECT_EQ(contains(text_of(lab.diagnose().findings), "has changed since"), read_after < 0);
    }
}

TEST(IgnoredSettings, ALaterClientMayKnowTagsThatWeDoNot) {
    Lab lab;
    lab.client = {9, 0, 0};
    lab.options = tag("turbo", 1) + tag("dont_use_anything", 1);
    EXPECT_EQ(text_of(lab.findings(FindingCode::setting_ignored)), "");
}

TEST(IgnoredSettings, AMistakeThatTheFilesReaderHasNamedIsNotNamedAgain) {
    for (const std::string& option :
         {tag("use_all_gpus", "true"), tag("ignore_nvidia_dev", "0,1")}) {
        Lab lab;
        lab.options = option;
        EXPECT_TRUE(is_one(lab.diagnose().findings, Severity::warning, {"cc_config.xml, line 2"}));
    }
}

TEST(IgnoredSettings, LineEndsMakeNoDifferenceAndNoValueIsShown) {
    Lab lab;
    lab.other_files["cc_config.xml"] =
        "<cc_config>\r\n<options>\r\n<use_all_gpus>\r\n1\r\n</use_all_gpus>\r\n"
        "<http_user_passwd>secret</http_user_passwd>\r\n</options>\r\n</cc_config>\r\n";
    const Findings findings = lab.findings(FindingCode::setting_ignored);
    EXPECT_TRUE(is_one(findings, Severity::warning, {"line 6", "<http_user_passwd>"}));
    EXPECT_FALSE(contains(text_of(findings), "secret"));
}

TEST(IgnoredSettings, ManyAppsThatMayComeLaterHideNoMistake) {
    Lab lab;
    for (int i = 0; i < 30; ++i) lab.app_config += tag("app", tag("name", fmt::format("llr{}", i)));
    lab.app_config += app(tag("gpu_versions", half));
    const Findings findings = lab.findings(FindingCode::setting_ignored);
    EXPECT_EQ(std::ranges::count(findings, Severity::info, &Finding::severity), 3);
    EXPECT_EQ(std::ranges::count(findings, Severity::warning, &Finding::severity), 1);
}

TEST(IgnoredSettings, AFileFullOfMistakesGivesTenFindings) {
    Lab lab;
    for (int i = 0; i < 500; ++i) lab.options += tag(fmt::format("option{}", i), 1);
    EXPECT_EQ(lab.findings(FindingCode::setting_ignored).size(), 10U);
}

}  // namespace
}  // namespace retime::testing::lab::settings_test
