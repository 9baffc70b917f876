// Reads the BOINC_RETIME_* variables, and merges the settings from all sources.
#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "config_file.hpp"
#include "retime/model/text.hpp"
#include "retime/os/child.hpp"

namespace retime::cli {
namespace {

using commands::Options;
using report::SettingSource;

constexpr std::string_view config_variable = "BOINC_RETIME_CONFIG";

struct Variables {
    std::optional<os::Path> config_file;
    Assignments settings;
};

const Setting& setting_of(std::string_view variable) {
    std::vector<std::string> names{std::string{config_variable}};
    for (const Setting& setting : all_settings()) {
        if (setting.scope == SettingScope::project) continue;
        if (names.emplace_back(setting.variable()) == variable) return setting;
    }
    throw Error(Failure::configuration, fmt::format("unknown variable {}", variable),
                suggestion(variable, names, "`man boinc-retime.conf` lists the variables"));
}

// A variable cannot be repeated, so it holds a list.
std::vector<std::string> items_of(std::string list) {
    std::ranges::replace(list, ',', ' ');
    std::istringstream words{list};
    std::vector<std::string> items;
    for (std::string item; words >> item;) items.push_back(item);
    return items;
}

// An empty variable counts as unset. Throws if one has our prefix but is not ours.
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
        for (std::string& text : setting.is_speed() ? items_of(value) : std::vector{value}) {
            variables.settings.push_back(
                {&setting, std::move(text), report::SettingSource::variable, name});
        }
    }
    return variables;
}

// boinccmd takes the client's password as an argument, and a stop command may well use it.
std::string without_password(std::string command) {
    constexpr std::string_view flag = "--passwd";
    const std::size_t start = command.find(flag);
    if (start != std::string::npos) command.replace(start + flag.size(), std::string::npos, " ...");
    return command;
}

bool is_same_folder(const os::Path& one, const os::Path& other) {
    std::error_code unknown;
    return one == other || std::filesystem::equivalent(one, other, unknown);
}

// A slip in the start command would otherwise show only once the client is stopped. The shell's
// complaint is not passed on, as it may quote a password.
void require_sound_commands(const Assignments& source) {
    constexpr Seconds patience{60};
    for (const Assignment& assignment : source) {
        if (!assignment.setting->is_command()) continue;
        if (os::run({{"/bin/sh", "-n", "-c", "--", assignment.text}, {}}, patience).succeeded) {
            continue;
        }
        assignment.reject("is not a command that /bin/sh can read",
                          "check its quotes and brackets");
    }
}

// Takes the sources from the lowest to the highest, and remembers where each value came from.
class SettingsMerger {
public:
    explicit SettingsMerger(Options base) : options_(std::move(base)) {}

    void add(const Assignments& source) {
        ++rank_;
        for (const Assignment& assignment : source) {
            assignment.apply_to(options_);
            origins_[name_of(assignment)] = {&assignment, rank_};
        }
        require_both("stop-command", "start-command");
        require_both("start-command", "stop-command");
        if (is_new("headroom") && is_new("min-headroom") && headrooms_conflict()) {
            reject("min-headroom", "cannot be above", "headroom");
        }
        if (is_new("data-dir") && !is_new("all")) forget("all", options_.clients.all);
        if (is_new("stop-command")) commanded_folder_ = options_.clients.data_dir;
    }

    Options finish() {
        reconcile_headrooms();
        reconcile_commands();
        options_.policy.max_loss_is_set = origins_.contains("max-loss");
        for (const auto& [card, speed] : options_.speeds.given) {
            if (origins_.at(to_string(card)).assignment->source != SettingSource::option) {
                options_.speeds.configured.insert(card);
            }
        }
        return options_;
    }

    void list(const std::string& project, std::vector<report::ShownSetting>& listing) const {
        for (const Setting& setting : all_settings()) {
            if (setting.scope == (project.empty() ? SettingScope::project : SettingScope::host))
                continue;
            auto values = setting.values_in(options_);
            if (values.empty()) values.emplace_back();
            for (report::SettingValue& value : values) {
                auto* const text = std::get_if<std::string>(&value);
                const auto origin = origins_.find(name_of({&setting, text ? *text : ""}));
                if (text && setting.is_command()) *text = without_password(*text);
                auto& shown = listing.emplace_back(
                    report::ShownSetting{std::string{setting.key}, project, value});
                if (origin == origins_.end()) continue;
                shown.source = origin->second.assignment->source;
                shown.origin = origin->second.assignment->origin;
            }
        }
    }

private:
    struct Origin {
        const Assignment* assignment = nullptr;
        int rank = 0;
    };

    // Each card's speed is a setting of its own.
    static std::string name_of(const Assignment& assignment) {
        std::string_view text = assignment.text;
        const auto card = parse_card_id(trimmed(take_until(text, '=')));
        const bool is_speed = assignment.setting->is_speed() && card;
        return is_speed ? to_string(*card) : std::string{assignment.setting->key};
    }

    int rank_of(const std::string& key) const {
        const auto origin = origins_.find(key);
        return origin == origins_.end() ? 0 : origin->second.rank;
    }

    bool is_new(const std::string& key) const { return rank_of(key) == rank_; }

    bool headrooms_conflict() const {
        return options_.policy.min_headroom > options_.policy.headroom;
    }

    [[noreturn]] void reject(const std::string& key, std::string_view relation,
                             std::string_view other) const {
        const Assignment& assignment = *origins_.at(key).assignment;
        assignment.reject(
            fmt::format("{} {}", relation, assignment.spelling_of(*find_setting(other))));
    }

    void require_both(const std::string& key, const std::string& partner) const {
        if (is_new(key) && !is_new(partner)) reject(key, "needs", partner);
    }

    template <class Value>
    void forget(const std::string& key, Value& value) {
        origins_.erase(key);
        value = {};
    }

    // The one that was set with less authority gives way.
    void reconcile_headrooms() {
        if (!headrooms_conflict()) return;
        plan::Policy& policy = options_.policy;
        if (rank_of("headroom") > rank_of("min-headroom")) {
            policy.min_headroom = policy.headroom;
            origins_["min-headroom"] = origins_.at("headroom");
        } else {
            policy.headroom = policy.min_headroom;
            origins_["headroom"] = origins_.at("min-headroom");
        }
    }

    // Commands that were written for one folder would stop the wrong client for another.
    void reconcile_commands() {
        if (commanded_folder_ && !is_same_folder(*commanded_folder_, *options_.clients.data_dir)) {
            forget("stop-command", options_.clients.commands.stop);
            forget("start-command", options_.clients.commands.start);
        }
        options_.clients.commands.are_tied_to_the_folder = commanded_folder_.has_value();
        if (options_.clients.all && !options_.clients.commands.stop.empty() &&
            !options_.clients.data_dir) {
            reject("stop-command", "can stop only one of several clients, so it needs", "data-dir");
        }
    }

    Options options_;
    int rank_ = 0;
    std::map<std::string, Origin> origins_;
    std::optional<os::Path> commanded_folder_;
};

report::ShownSetting choose_file(const std::optional<os::Path>& by_option,
                                 const std::optional<os::Path>& by_variable) {
    if (by_option) return {"config", "", by_option->native(), SettingSource::option, "--config"};
    if (!by_variable) return {"config", "", std::string{usual_config_file}};
    return {"config", "", by_variable->native(), SettingSource::variable,
            std::string{config_variable}};
}

ConfigFile read_chosen(report::ShownSetting& choice) {
    const std::string path = std::get<std::string>(choice.value);
    if (auto file = read_config_file(path)) return std::move(*file);
    if (choice.source != SettingSource::built_in) {
        throw Error(Failure::configuration,
                    fmt::format("{} names {}, which does not exist", choice.origin, path),
                    "name a file that does; /dev/null stands for none");
    }
    choice.value = {};
    return {};
}

}  // namespace

Configuration configure(const Options& base, const Assignments& command_line,
                        const std::optional<os::Path>& chosen_file,
                        const std::vector<std::string>& environment) {
    const Variables variables = read_variables(environment);
    Configuration result{.listing = {choose_file(chosen_file, variables.config_file)}};
    const ConfigFile file = read_chosen(result.listing.front());
    result.unsafe_reason = file.unsafe_reason;

    const auto merge_settings = [&](const ProjectSection& section) {
        SettingsMerger merger{base};
        for (const Assignments* source :
             {&file.settings, &section.settings, &variables.settings, &command_line}) {
            merger.add(*source);
        }
        Options options = merger.finish();
        options.policy.project = section.project;
        merger.list(section.project, result.listing);
        return options;
    };
    result.options = merge_settings({});
    for (const Assignments* source : {&file.settings, &variables.settings, &command_line}) {
        require_sound_commands(*source);
    }
    for (const ProjectSection& section : file.projects) {
        result.options.policy.projects.push_back(merge_settings(section).policy);
    }
    return result;
}

}  // namespace retime::cli
