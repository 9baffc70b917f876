#include <gtest/gtest.h>

#include "hosts.hpp"
#include "retime/model/url.hpp"
#include "retime/plan/decide.hpp"

namespace retime::testing::policy_test {
namespace {

// Two like projects, both at risk, of which the first is ignored.
Scene with_first_ignored() {
    Scene scene;
    scene.host.projects.push_back(scene.project());
    scene.host.projects.back().url = "http://b/";
    scene.policy.projects = {{.ignore = true, .project = "https://www.A"}};
    return scene;
}

std::ptrdiff_t changes_to(const Plan& plan, const std::string& url) {
    return std::ranges::count(plan.changes, url, [](const Change& one) { return one.id.project; });
}

TEST(ProjectKey, IgnoresWhatTheClientIgnores) {
    EXPECT_EQ(project_key("HTTPS://WWW.A.org//Home"), project_key("a.org/home/"));
    EXPECT_NE(project_key("a.org/home"), project_key("a.org/"));
    EXPECT_NE(project_key("wwwa.org"), project_key("a.org"));
    EXPECT_NE(project_key("a.org:8080"), project_key("a.org"));
}

TEST(IgnoredProject, IsNeitherEditedNorAReasonToRestart) {
    Scene scene = with_first_ignored();
    scene.project().dcf.value = 20;

    EXPECT_EQ(changes_to(scene.plan(), "http://a/"), 0);
    EXPECT_GT(changes_to(scene.plan(), "http://b/"), 0);

    const Plan after = scene.fix().plan();
    EXPECT_FALSE(after.has_work() || after.estimates_off || plan::next_fix_within(after));
    EXPECT_TRUE(after.risks.empty());
}

TEST(IgnoredProject, KeepsARunningTasksLimitThroughAnothersRestartAndOnlyThen) {
    Scene scene = with_first_ignored();
    scene.project().tasks[0].progress = Progress{.elapsed = Seconds{1500},
                                                 .fraction_done = 0.5,
                                                 .fraction_done_at = Seconds{1500},
                                                 .limit_in_force = Seconds{5000}};
    Scene by_itself = scene;
    by_itself.host.projects.pop_back();

    EXPECT_FALSE(by_itself.plan().has_work());
    EXPECT_EQ(changes_to(scene.plan(), "http://a/"), 1);
    EXPECT_DOUBLE_EQ(scene.fix().limit(), 5000);
}

}  // namespace
}  // namespace retime::testing::policy_test
