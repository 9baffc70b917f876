#include <fmt/core.h>

#include "json.hpp"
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

Json value_json(const SettingValue& value) {
    if (const auto* text = std::get_if<std::string>(&value)) return *text;
    if (const auto* number = std::get_if<double>(&value)) return *number;
    if (const auto* flag = std::get_if<bool>(&value)) return *flag;
    return nullptr;
}

}  // namespace

std::string settings_text(const std::vector<ShownSetting>& settings) {
    std::string text;
    for (auto row = settings.begin(); row != settings.end();) {
        const std::string& project = row->project;
        Table table{{"key", "value", "from"}};
        for (; row != settings.end() && row->project == project; ++row) {
            table.add(
                {row->key, value_text(row->value), row->origin.empty() ? "default" : row->origin});
        }
        text += project.empty() ? "Settings\n" : fmt::format("\nProject {}\n", printable(project));
        text += table.text();
    }
    return text;
}

Json setting_json(const ShownSetting& setting) {
    constexpr std::array sources{"default", "file", "variable", "option"};
    return {{"key", setting.key},
            {"project", setting.project.empty() ? Json() : Json(setting.project)},
            {"value", value_json(setting.value)},
            {"source", sources.at(static_cast<std::size_t>(setting.source))},
            {"origin", setting.origin.empty() ? Json() : Json(setting.origin)}};
}

}  // namespace retime::report
