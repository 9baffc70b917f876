// A setting's value and where it came from, as `config` shows it.
#pragma once

#include <string>
#include <variant>
#include <vector>

namespace retime::report {

// Each outranks those before it.
enum class SettingSource { built_in, file, variable, option };

using SettingValue = std::variant<std::monostate, bool, double, std::string>;

struct ShownSetting {
    std::string key;
    std::string project;  // empty for the host's own
    SettingValue value;
    SettingSource source = SettingSource::built_in;
    std::string origin;  // the option, the variable, or the file and line
};

std::string settings_text(const std::vector<ShownSetting>& settings);

}  // namespace retime::report
