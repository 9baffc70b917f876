// From the command line, the variables and the file to a command's Options. One table of settings
// gives the options, the variables, the file's keys and the listing.
#pragma once

#include <span>
#include <variant>

#include "retime/commands/commands.hpp"

namespace retime::cli {

using GivenSpeeds = std::map<CardId, Flops>;
using Slot = std::variant<bool*, double*, Seconds*, std::optional<Seconds>*, os::Path*,
                          std::optional<os::Path>*, std::string*, GivenSpeeds*>;

// Only a setting of the host's has an option and a variable.
enum class SettingScope { host, project, both };

struct Setting {
    std::string_view key;
    std::string_view help;
    Slot (*slot_in)(commands::Options&);
    double least = 0;
    SettingScope scope = SettingScope::host;
    bool names_a_program = false;

    bool is_flag() const;
    bool is_command() const;
    bool is_speed() const;

    std::string option() const;
    std::string variable() const;
    std::string_view placeholder() const;
    std::string default_text() const;  // as one would type it; empty unless it is a number

    // Speeds have a value for each card.
    std::vector<report::SettingValue> values_in(commands::Options options) const;
};

std::span<const Setting> all_settings();
const Setting* find_setting(std::string_view key);

// "90", "10m", "1.5 h", "1h30m". A number alone is seconds.
std::optional<Seconds> parse_duration(std::string_view text);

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
using Assignments = std::vector<Assignment>;

struct Invocation {
    std::string name;                     // empty for --help and --version
    commands::Command command = nullptr;  // none for `setup` and `config` too
    commands::Options options;            // without the settings, which have other sources too
    Assignments settings;
    std::optional<os::Path> config_file;
    std::string help;
};

// `arguments` does not include the program's name. Throws a usage Error.
Invocation parse(std::vector<std::string> arguments);

inline constexpr std::string_view usual_config_file = "/etc/boinc-retime.conf";

struct Configuration {
    commands::Options options;
    std::vector<report::ShownSetting> listing;
    std::optional<Error> unsafe_reason;  // why the file is not to be acted on
};

// Lays the command line over the variables, those over the file, and that over the defaults. `base`
// has the options that are not settings. A wrong value is an error even where it is outranked.
Configuration configure(const commands::Options& base, const Assignments& command_line,
                        const std::optional<os::Path>& chosen_file,
                        const std::vector<std::string>& environment);

}  // namespace retime::cli
