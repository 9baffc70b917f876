#include "config_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "table.hpp"

namespace retime::report {
namespace {

std::string value_text(const SettingValue& value) {
    if (const auto* text = std::get_if<std::string>(&value)) return *text;
    if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
    if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
    return "-";
}

std::string section_heading(const Report& report, const std::string& section) {
    if (section.empty()) return "Settings (times are in seconds)\n";
    const bool is_unmatched = report.projects && std::ranges::count(*report.projects, section,
                                                                    &ShownProject::section) == 0;
    return fmt::format("\nProject {}{}\n", printable(section),
                       is_unmatched ? " (matches no project here, so it has no effect)" : "");
}

std::string settings_tables(const Report& report) {
    std::string text;
    for (auto row = report.settings.begin(); row != report.settings.end();) {
        const std::string& section = row->project;
        Table table{{"key", "value", "from"}};
        for (; row != report.settings.end() && row->project == section; ++row) {
            table.add(
                {row->key, value_text(row->value), row->origin.empty() ? "default" : row->origin});
        }
        text += section_heading(report, section) + table.text();
    }
    return text;
}

std::string projects_table(const std::optional<std::vector<ShownProject>>& projects) {
    if (!projects)
        return "BOINC's projects could not be read; `sudo boinc-retime status` says why.\n";
    if (projects->empty()) return "BOINC is attached to no project.\n";
    Table table{{"name", "URL", "settings"}};
    for (const ShownProject& project : *projects) {
        table.add({project.name, project.url,
                   project.section.empty() ? "the general ones"
                                           : fmt::format("[project {}]", project.section)});
    }
    return "BOINC's projects\n" + table.text();
}

}  // namespace

std::string config_section(const Report& report) {
    return fmt::format(
        "{}\n{}\nA changed setting takes effect at the next command. The watcher reads settings "
        "only as it starts,\nso restart it, which does not disturb BOINC: sudo systemctl restart "
        "boinc-retime-watch\n",
        settings_tables(report), projects_table(report.projects));
}

}  // namespace retime::report
