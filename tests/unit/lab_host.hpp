// A healthy data folder for the doctor's tests, each of which breaks one thing in it.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "hosts.hpp"
#include "retime/doctor/diagnosis.hpp"
#include "retime/model/text.hpp"
#include "scratch.hpp"

namespace retime::testing::lab {

inline const std::string url = "http://localhost:9/lab/";
inline constexpr double hour = 3600;

template <class Value>
std::string tag(std::string_view name, const Value& value) {
    return fmt::format("<{0}>{1}</{0}>\n", name, value);
}

struct LabTask {
    double estimate = 1000;  // on the fast card
    double due_in = 14 * 24 * hour;
    int state = 2;  // downloaded
    std::string in_result;
    std::string in_workunit;
};

// One that ended `ago` seconds ago, and that printed `output`.
inline LabTask ended(int exit_status, double elapsed, double ago, std::string_view output = "") {
    return {.state = exit_status == 0 ? 5 : 3,
            .in_result = tag("exit_status", exit_status) + tag("final_elapsed_time", elapsed) +
                         "<ready_to_report/>\n" +
                         tag("completed_time", today.time_since_epoch().count() - ago) +
                         tag("stderr_out", output)};
}

// A GTX 1080 and a GTX 980, 7 to 1, and four tasks of app `search` (plan class cuda42).
struct Lab {
    ClientVersion client{7, 20, 5};
    Speeds speeds{{fast, given(700)}, {slow, given(100)}};
    std::string cards = cuda_card("GeForce GTX 1080", 9e11) + cuda_card("GeForce GTX 980", 2e11);
    std::vector<LabTask> tasks{4};
    double gpus = 1;
    double cpus = 0.1;
    std::string cc_config_name = "cc_config.xml";

    // More elements, for each of these places.
    std::string options;
    std::string app_config;
    std::string in_project;
    std::string in_version;
    std::string after_versions;
    std::map<std::string, std::string> other_files;

    // For what no file holds.
    std::function<void(Project&)> change_project = [](Project&) {};
    std::function<void(doctor::DoctorInput&)> change_input = [](doctor::DoctorInput&) {};

    static std::string cuda_card(std::string_view name, double peak) {
        return tag("coproc_cuda", tag("name", name) + tag("major", 6) + tag("peak_flops", peak));
    }

    boinc::DataDirFiles read() const {
        const Scratch folder;
        folder.write("coproc_info.xml", tag("coprocs", cards));
        folder.write(cc_config_name, tag("cc_config", tag("options", "\n" + options)));
        if (!app_config.empty()) {
            folder.write("projects/localhost_9_lab/app_config.xml",
                         tag("app_config", "\n" + app_config));
        }
        folder.write("account_localhost_9_lab.xml",
                     tag("account", tag("master_url", url) + tag("authenticator", "key")));
        folder.write("client_state.xml", tag("client_state", "\n" + state()));
        for (const auto& [name, text] : other_files) folder.write(name, text);
        boinc::DataDirFiles files = boinc::read_data_dir(folder.path(), false);
        change_project(files.host.projects.front());
        return files;
    }

    // With every finding among its `findings`.
    doctor::Diagnosis diagnose() const {
        const boinc::DataDirFiles files = read();
        doctor::DoctorInput input{.files = files, .speeds = speeds, .now = today};
        change_input(input);
        doctor::Diagnosis diagnosis = doctor::diagnose(input);
        add_findings(diagnosis.findings, diagnosis.plan.findings);
        add_findings(diagnosis.findings, files.findings);
        return diagnosis;
    }

    Findings findings(FindingCode code) const {
        Findings all = diagnose().findings;
        std::erase_if(all, [&](const Finding& finding) { return finding.code != code; });
        return all;
    }

private:
    std::string state() const {
        const std::string version =
            tag("platform", "x") + tag("version_num", 100) + tag("plan_class", "cuda42");
        std::string text =
            tag("host_info", tag("p_ncpus", 2) + tag("m_nbytes", 8e9) +
                                 tag("coprocs", tag("coproc_cuda", tag("count", 2)))) +
            tag("project", tag("master_url", url) + tag("project_name", "Lab") + "<dont_use_dcf/>" +
                               in_project) +
            tag("app", tag("name", "search")) +
            tag("app_version", tag("app_name", "search") + version +
                                   tag("flops", server_flops.value) + tag("avg_ncpus", cpus) +
                                   in_version +
                                   tag("coproc", tag("type", "NVIDIA") + tag("count", gpus))) +
            after_versions;
        const double now = today.time_since_epoch().count();
        for (std::size_t i = 0; i < tasks.size(); ++i) {
            const LabTask& task = tasks[i];
            const std::string name = fmt::format("task{}", i);
            const double size = task.estimate * server_flops.value;
            text += tag("workunit", tag("name", name) + tag("app_name", "search") +
                                        tag("rsc_fpops_est", size) +
                                        tag("rsc_fpops_bound", 1000 * size) + task.in_workunit) +
                    tag("result", tag("name", name) + tag("wu_name", name) + version +
                                      tag("state", task.state) + tag("received_time", now - hour) +
                                      tag("report_deadline", now + task.due_in) + task.in_result);
        }
        return text + tag("platform_name", "x") + tag("core_client_major_version", client[0]) +
               tag("core_client_minor_version", client[1]) + tag("core_client_release", client[2]);
    }
};

// A task that is running on this card, in one process from its start.
inline Progress running(int card, double elapsed, double fraction_done) {
    return {.elapsed = Seconds{elapsed},
            .fraction_done = fraction_done,
            .fraction_done_at = Seconds{elapsed},
            .card = card,
            .in_this_process = Seconds{elapsed}};
}

inline std::string text_of(const Findings& findings) {
    std::string text;
    for (const Finding& finding : findings) {
        text += fmt::format("{}: {}\n{}\n", to_string(finding.severity), finding.message,
                            finding.remedy);
        for (const auto* lines : {&finding.evidence, &finding.more_remedies}) {
            for (const std::string& line : *lines) text += line + '\n';
        }
    }
    return text;
}

// That there is just one, of this severity, and that it has each of `parts` somewhere.
inline ::testing::AssertionResult is_one(const Findings& findings, Severity severity,
                                         const std::vector<std::string>& parts) {
    const std::string text = text_of(findings);
    if (findings.size() == 1 && findings.front().severity == severity &&
        std::ranges::all_of(parts, [&](const std::string& part) { return contains(text, part); })) {
        return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "wanted " << listed(parts) << ", and found:\n" << text;
}

}  // namespace retime::testing::lab
