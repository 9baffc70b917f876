// Entries in app_config.xml that have no effect.
#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "settings_file.hpp"

namespace retime::doctor {
namespace {

class AppConfigCheck {
public:
    AppConfigCheck(const DoctorInput& input, const Project& project, const os::File& file,
                   Findings& findings)
        : project_(project), file_(input, file, findings) {}

    void run() && {
        const auto root = file_.check_tags("app_config");
        if (!root) return;
        for (const Element& entry : root->children) {
            if (entry.name == "app") last_entries_[text_in(entry, "name")] = &entry;
            if (entry.name == "app_version") {
                classes_.emplace(text_in(entry, "app_name"), text_in(entry, "plan_class"));
            }
        }
        for (const Element& entry : root->children) {
            if (entry.name == "app") check_app(entry);
            if (entry.name == "app_version") check_version(entry);
        }
    }

private:
    bool names_an_app(const Element& entry, std::string_view tag,
                      const std::set<std::string>& taken) {
        if (const Element* name = child_of(entry, tag))
            return file_.check_app_name(project_, *name, taken);
        file_.report(
            entry, fmt::format("BOINC ignores this <{}>, as it has no <{}>", entry.name, tag),
            "add " + element_text(
                         tag, project_.versions.empty() ? "APP" : project_.versions.front().app));
        return false;
    }

    void check_app(const Element& app) {
        std::set<std::string> taken;
        for (const auto& [name, entry] : last_entries_) taken.insert(name);
        const bool is_known = names_an_app(app, "name", taken);
        const Element& last = *last_entries_.at(text_in(app, "name"));
        if (const Element* limit = child_of(app, "max_concurrent");
            limit != nullptr && text_in(last, "max_concurrent") != limit->text) {
            file_.report(
                *limit,
                fmt::format(
                    "this <max_concurrent> has no effect, as the <app> on line {} replaces it",
                    last.line),
                "join the two into one <app>");
        }
        const Element* usage = child_of(app, "gpu_versions");
        if (usage == nullptr) return;
        for (const std::string_view tag : {"gpu_usage", "cpu_usage"}) {
            const Element* share = child_of(*usage, tag);
            if (share != nullptr && number_in(*share, TagKind::real).value_or(1) > 0) continue;
            return file_.report(share != nullptr ? *share : *usage,
                                fmt::format("BOINC ignores <gpu_versions> unless both <gpu_usage> "
                                            "and <cpu_usage> are above 0, and <{}> is {}",
                                            tag, share != nullptr ? "not" : "missing"),
                                fmt::format("put {} in <gpu_versions>",
                                            element_text(tag, tag == "gpu_usage" ? "1" : "0.1")));
        }
        const auto is_on_gpu = [&](const AppVersion& version) {
            return version.app == text_in(app, "name") && version.resources.gpus > 0;
        };
        const auto has_own = [](const Workunit& workunit) {
            return workunit.own_resources.has_value();
        };
        if (is_known && std::ranges::none_of(project_.versions, is_on_gpu) &&
            std::ranges::none_of(project_.workunits, has_own)) {
            file_.report(
                *usage,
                fmt::format("<gpu_versions> has no effect, as {} has no GPU version here",
                            text_in(app, "name")),
                "take <gpu_versions> out, unless the project will send a GPU version later",
                Severity::info);
        }
    }

    void check_version(const Element& entry) {
        constexpr std::size_t longest_command_line = 255;
        if (const Element* line = child_of(entry, "cmdline");
            line != nullptr && line->text.size() > longest_command_line) {
            file_.report(*line, "BOINC ignores all of <cmdline> after its 255th letter",
                         "shorten <cmdline>");
        }
        std::set<std::string> taken;
        for (const auto& [app, plan_class] : classes_) taken.insert(app);
        if (!names_an_app(entry, "app_name", taken)) return;
        const std::string app = text_in(entry, "app_name");
        const std::string plan_class = text_in(entry, "plan_class");
        std::set<std::string> unset;  // the app's classes that have no entry
        for (const AppVersion& version : project_.versions) {
            if (version.app != app) continue;
            if (version.plan_class == plan_class) return check_ngpus(entry, version);
            if (!classes_.contains({app, version.plan_class})) unset.insert(version.plan_class);
        }
        const Element* at = child_of(entry, "plan_class");
        const std::string what = plan_class.empty()
                                     ? fmt::format(
                                           "BOINC ignores this <app_version>, as every "
                                           "version of {} has a <plan_class>",
                                           app)
                                     : fmt::format(
                                           "{} has no version of plan class {} here, so BOINC "
                                           "ignores this <app_version>",
                                           app, plan_class);
        if (unset.empty()) {
            file_.report(at != nullptr ? *at : entry, what,
                         "take the entry out, unless the project will send such a version later",
                         Severity::info);
        } else {
            file_.report(
                at != nullptr ? *at : entry, what,
                "write " + element_text("plan_class",
                                        likely_meant(plan_class, unset).value_or(*unset.rbegin())));
        }
    }

    void check_ngpus(const Element& entry, const AppVersion& version) {
        const Element* share = child_of(entry, "ngpus");
        if (share == nullptr || version.resources.gpus > 0 ||
            number_in(*share, TagKind::real).value_or(0) <= 0) {
            return;
        }
        file_.report(*share,
                     fmt::format("<ngpus> has no effect, as {} runs on the CPU", label_of(version)),
                     "name the GPU version's <plan_class>, or take <ngpus> out");
    }

    const Project& project_;
    SettingsFile file_;
    std::map<std::string, const Element*> last_entries_;     // by app
    std::set<std::pair<std::string, std::string>> classes_;  // with their apps
};

void check_server_options(const Project& project, const os::File& file, Findings& findings) {
    std::vector<std::string> names;
    std::vector<std::string> evidence;
    for (const auto& [name, line] : boinc::tags_in(file.text)) {
        if (!is_server_option(name)) continue;
        names.push_back(name);
        evidence.push_back(fmt::format("{}, line {}: <{}>", file.path.native(), line, name));
    }
    if (names.empty()) return;
    findings.push_back(
        {FindingCode::server_only_option, Severity::warning,
         fmt::format("{}: BOINC ignores {} in app_config.xml, as only a project's server reads {}",
                     project.name, listed(names), names.size() == 1 ? "it" : "them"),
         fmt::format(
             "take those lines out of {}. That file cannot choose the version that a server "
             "sends; an exclude_gpu rule keeps an app off a card, and `boinc-retime move` "
             "gives waiting tasks to another version",
             file.path.native()),
         std::move(evidence)});
}

}  // namespace

void check_app_config(const DoctorInput& input, const Project& project, Findings& findings) {
    const auto file = input.files.app_configs.find(project.url);
    if (file == input.files.app_configs.end()) return;
    check_server_options(project, file->second, findings);
    AppConfigCheck{input, project, file->second, findings}.run();
}

}  // namespace retime::doctor
