// The one table of settings, from which come the options, the variables, the file's keys and the
// listing.
#pragma once

#include <span>
#include <variant>

#include "retime/commands/commands.hpp"

namespace retime::cli {

using GivenSpeeds = std::map<CardId, Flops>;
using Slot = std::variant<bool*, double*, Seconds*, std::optional<Seconds>*, os::Path*,
                          std::optional<os::Path>*, std::string*, GivenSpeeds*>;

enum class Kind { flag, ratio, seconds, folder, command, speed };

// Only a setting of the host's has an option and a variable.
enum class Reach { host, project, both };

struct Setting {
    std::string_view key;
    Kind kind;
    std::string_view help;
    Slot (*slot_in)(commands::Options&);
    double least = 0;
    Reach reach = Reach::host;
    bool names_a_program = false;

    std::string option() const;
    std::string variable() const;
    std::string_view placeholder() const;

    // Speeds have a value for each card.
    std::vector<report::SettingValue> values_in(commands::Options options) const;
};

std::span<const Setting> all_settings();
const Setting* find_setting(std::string_view key);

// Says which of `names` was probably meant, or else gives `otherwise`.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& names,
                       std::string otherwise);

// One `key = value`, wherever it was said.
struct Assignment {
    const Setting* setting = nullptr;
    std::string text;
    report::SettingSource source = report::SettingSource::option;
    std::string origin;

    void apply_to(commands::Options& options) const;

    // The setting's name, as it is spelled where this was said.
    std::string spelling_of(const Setting& other) const;

    // Throws "<this setting> <complaint>", as wrong usage or wrong configuration.
    [[noreturn]] void reject(std::string_view complaint, std::string remedy = {}) const;
};

// What one source says.
using Layer = std::vector<Assignment>;

}  // namespace retime::cli
