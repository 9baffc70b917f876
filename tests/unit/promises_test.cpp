// Promises 1 to 3 on random hosts, through the real files, scanner, planner and splicer.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "hosts.hpp"
#include "retime/boinc/rewrite.hpp"
#include "scratch.hpp"

namespace retime::testing::promises_test {
namespace {

class RandomHost {
public:
    explicit RandomHost(unsigned seed) : random_(seed), newline_(chance(0.3) ? "\r\n" : "\n") {
        std::string cards;
        for (int i = below(4); i >= 0; --i) {
            cards += element("coproc_cuda", field("name", below(3)) + field("major", 5 + below(2)) +
                                                field("peak_flops", number(1e11, 1e14)));
        }
        for (int i = below(3); i > 0; --i) {
            cards +=
                element("ati_opencl", field("name", i) + field("peak_flops", number(1e11, 1e17)));
        }
        folder_.write("coproc_info.xml", element("coprocs", cards));

        std::string projects;
        for (int i = below(3); i >= 0; --i) projects += project(fmt::format("p{}", i));
        if (chance(0.7)) options_ += field("use_all_gpus", 1);
        if (chance(0.2)) options_ += field("ignore_nvidia_dev", below(3));
        folder_.write("cc_config.xml", element("cc_config", element("options", options_)));
        folder_.write("client_state.xml",
                      element("client_state", projects + element("active_task_set", active_) +
                                                  field("platform_name", "x")));
    }

    boinc::DataDirFiles read() const { return boinc::read_data_dir(folder_.path(), false); }

    void write(const boinc::EditableFiles& editable) const {
        folder_.write(editable.state.path, editable.state.text);
        for (const auto& entry : editable.app_infos) {
            folder_.write(entry.second.path, entry.second.text);
        }
    }

    Speeds speeds(const Host& host) {
        Speeds speeds;
        for (const Card& card : host.cards) {
            Speed& speed = speeds[card.id] =
                chance(0.5) ? measured(spread(50, 5e4), spread(1, 1e4), spread(10, 3e3))
                            : given(spread(50, 5e4));
            speed.doubtful = chance(0.1);
            if (chance(0.2)) speed = nominal_speed(card, "");
        }
        return speeds;
    }

    plan::Policy policy() {
        return chance(0.5) ? plan::Policy{} : plan::Policy{spread(2, 100), spread(1, 2)};
    }

private:
    bool chance(double p) { return std::generate_canonical<double, 32>(random_) < p; }
    int below(int n) { return static_cast<int>(random_() % static_cast<unsigned>(n)); }
    double spread(double low, double high) {
        return low * std::pow(high / low, std::generate_canonical<double, 32>(random_));
    }
    std::string number(double low, double high) { return spelt(spread(low, high)); }
    std::string spelt(double value) {
        return chance(0.2) ? fmt::format("{:.3e}", value) : fmt::format("{:f}", value);
    }

    template <class Value>
    std::string field(std::string_view name, const Value& value) const {
        return fmt::format("  <{0}>{1}</{0}>{2}", name, value, newline_);
    }
    std::string element(std::string_view name, const std::string& inside) const {
        return fmt::format("<{0}>{2}{1}</{0}>{2}", name, inside, newline_);
    }

    std::string resources(double flops) {
        constexpr double counts[] = {1, 1, 0.5, 2};
        if (chance(0.2)) return field("avg_ncpus", 1) + field("flops", spelt(flops));
        return field("flops", spelt(flops)) +
               element("coproc", field("type", chance(0.8) ? "NVIDIA" : "ATI") +
                                     field("count", counts[below(4)]));
    }

    std::string task(const std::string& url, const std::string& app, const std::string& name,
                     double flops) {
        const bool has_own = chance(0.15);
        if (has_own) flops = spread(1e9, 1e12);
        const double estimate = spread(2, 1e5) * flops;
        const std::string workunit =
            field("name", name) + field("app_name", app) + field("rsc_fpops_est", spelt(estimate)) +
            field("rsc_fpops_bound", spelt(estimate * spread(1, 100))) +
            field("command_line", "a&b \xe9 >c") + (has_own ? resources(flops) : "");
        if (chance(0.25)) {
            active_ += element("active_task",
                               field("project_master_url", url) + field("result_name", name) +
                                   field("checkpoint_elapsed_time", number(1, 1e6)) +
                                   field("checkpoint_fraction_done", number(1e-3, 1)));
        }
        return element("workunit", workunit) +
               element("result", field("name", name) + field("wu_name", name) +
                                     field("platform", "x") + field("state", chance(0.9) ? 2 : 5));
    }

    // As under a server that has learnt, or has not; and under today's figure, or an earlier one.
    std::string job_log(double flops) {
        const double estimate = spread(10, 1e4);
        const double time = chance(0.5) ? estimate : estimate * spread(0.1, 100);
        const double shown = chance(0.7) ? estimate : estimate * spread(0.05, 20);
        std::string log;
        for (int i = below(30); i >= 0; --i) {
            log += fmt::format("1 ue {:f} ct 1 fe {:.0f} nm x et {:f} es 0\n", shown,
                               estimate * flops, time * spread(0.5, 2));
        }
        return log;
    }

    std::string project(const std::string& name) {
        const std::string url = fmt::format("http://{}/", name);
        std::string versions, tasks, log;
        for (int v = below(3); v >= 0; --v) {
            const std::string app = fmt::format("app{}", v);
            const double flops = spread(1e9, 1e12);
            versions += element("app", field("name", app)) +
                        element("app_version", field("app_name", app) + resources(flops));
            for (int t = below(5); t > 0; --t) {
                tasks += task(url, app, fmt::format("{}_{}", app, t), flops);
            }
            if (chance(0.5)) log += job_log(flops);
            if (chance(0.3)) {
                options_ +=
                    element("exclude_gpu",
                            field("url", url) + field("device_num", below(3)) + field("app", app));
            }
        }
        folder_.write(fmt::format("job_log_{}.txt", name), log);
        if (chance(0.25)) {
            folder_.write(os::Path{"projects"} / name / "app_info.xml",
                          element("app_info", versions));
        }
        return element("project", field("master_url", url) +
                                      field("duration_correction_factor", number(0.1, 20)) +
                                      (chance(0.4) ? "<dont_use_dcf/>" : "")) +
               versions + tasks;
    }

    std::mt19937 random_;
    std::string newline_;
    std::string options_;
    std::string active_;
    Scratch folder_;
};

// Written out again here, so that the planner's own version is not its own judge.
double limit_of(double bound, double flops) {
    return bound / flops < 120 ? 43200 : bound / flops;
}

void expect_no_limit_is_shorter(const Host& sent, const Host& before, const Host& after) {
    for (std::size_t p = 0; p < sent.projects.size(); ++p) {
        for (const Task& task : sent.projects[p].tasks) {
            if (task.finished) continue;
            const auto bound = [&](const Host& host) {
                return host.projects[p].workunits[task.workunit].bound.value.value;
            };
            const auto flops = [&](const Host& host) {
                return host.projects[p].resources_of(task).flops.value.value;
            };
            EXPECT_TRUE(std::isfinite(bound(after) / flops(after)));
            EXPECT_GE(bound(after), bound(before));
            EXPECT_GE(limit_of(bound(after), flops(after)), limit_of(bound(before), flops(before)))
                << task.name;
            // No reply puts the first figure back in app_info.xml.
            if (sent.projects[p].has_app_info) continue;
            EXPECT_GE(limit_of(bound(after), flops(sent)), limit_of(bound(before), flops(sent)))
                << task.name;
        }
    }
}

// The text with the three editable elements emptied into `values`.
std::string without_values(std::string text, std::vector<std::string>& values) {
    for (const std::string tag : {"<rsc_fpops_bound>", "<flops>", "<duration_correction_factor>"}) {
        for (std::size_t at = 0; (at = text.find(tag, at)) != std::string::npos;) {
            at += tag.size();
            values.push_back(text.substr(at, text.find('<', at) - at));
            text.erase(at, values.back().size());
        }
    }
    return text;
}

void expect_only_the_changes_differ(const boinc::EditableFiles& before,
                                    const boinc::EditableFiles& after, std::size_t changes) {
    std::vector<std::string> old_values, new_values;
    EXPECT_EQ(without_values(before.state.text, old_values),
              without_values(after.state.text, new_values));
    for (const auto& [url, file] : before.app_infos) {
        EXPECT_EQ(without_values(file.text, old_values),
                  without_values(after.app_infos.at(url).text, new_values));
    }
    std::size_t differences = 0;
    for (std::size_t i = 0; i < old_values.size(); ++i) {
        differences += old_values[i] != new_values.at(i) ? 1 : 0;
    }
    EXPECT_EQ(differences, changes);
}

TEST(Promises, HoldOnRandomHostsThroughSeveralRuns) {
    std::size_t changes = 0;
    for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
        SCOPED_TRACE(fmt::format("seed {}", seed));
        RandomHost host{seed};
        const Host sent = host.read().host;
        EditHistory edit_history;
        for (int run = 0; run < 3; ++run) {
            const boinc::DataDirFiles before = host.read();
            const Speeds speeds = host.speeds(before.host);
            const plan::Policy policy = host.policy();
            const Plan plan = plan::make_plan(before.host, speeds, edit_history, policy, today);
            edit_history = edit_history.after(values_of(before.host.projects), plan.changes, today);
            host.write(boinc::rewrite(before, {plan.changes}));
            changes += plan.changes.size();

            const boinc::DataDirFiles after = host.read();
            expect_no_limit_is_shorter(sent, before.host, after.host);
            expect_only_the_changes_differ(before.editable, after.editable, plan.changes.size());
            const Plan again = plan::make_plan(after.host, speeds, edit_history, policy, today);
            for (const Change& change : again.changes) {
                ADD_FAILURE() << "a second run changes " << change.id.target << ": "
                              << change.reason;
            }
            for (const Risk& risk : again.risks) {
                ADD_FAILURE() << risk.task.name << " is still at risk";
            }
        }

        const boinc::DataDirFiles fixed = host.read();
        const Plan undo = plan::make_undo_plan(fixed.host, edit_history);
        host.write(boinc::rewrite(fixed, {undo.changes}));
        if (undo.findings.empty()) {
            EXPECT_EQ(values_of(host.read().host.projects), values_of(sent.projects));
        }
    }
    EXPECT_GT(changes, 4000U) << "the hosts must give the planner something to do";
}

}  // namespace
}  // namespace retime::testing::promises_test
