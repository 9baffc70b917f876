#include "variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "retime/model/text.hpp"

namespace retime::cli {
namespace {

const Setting& setting_of(std::string_view variable) {
    std::vector<std::string> names{std::string{config_variable}};
    for (const Setting& setting : all_settings()) {
        if (setting.reach == Reach::project) continue;
        if (names.emplace_back(setting.variable()) == variable) return setting;
    }
    throw Error(Failure::configuration, fmt::format("unknown variable {}", variable),
                suggestion(variable, names, "man boinc-retime.conf lists the variables"));
}

// A variable cannot be repeated, so it holds a list.
std::vector<std::string> items_of(std::string list) {
    std::ranges::replace(list, ',', ' ');
    std::istringstream words{list};
    std::vector<std::string> items;
    for (std::string item; words >> item;) items.push_back(item);
    return items;
}

}  // namespace

Variables read_variables(const std::vector<std::string>& environment) {
    Variables variables;
    for (std::string_view entry : environment) {
        const std::string name{take_until(entry, '=')};
        const std::string value{trimmed(entry)};
        if (!name.starts_with("BOINC_RETIME_") || value.empty()) continue;
        if (name == config_variable) {
            variables.config_file = value;
            continue;
        }
        const Setting& setting = setting_of(name);
        for (std::string& text :
             setting.kind == Kind::speed ? items_of(value) : std::vector{value}) {
            variables.settings.push_back(
                {&setting, std::move(text), report::SettingSource::variable, name});
        }
    }
    return variables;
}

}  // namespace retime::cli
