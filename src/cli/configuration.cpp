#include "configuration.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config_file.hpp"
#include "retime/model/text.hpp"
#include "retime/os/child.hpp"
#include "variables.hpp"

namespace retime::cli {
namespace {

using commands::Options;
using report::SettingSource;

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
void require_sound_commands(const Layer& layer) {
    constexpr Seconds patience{60};
    for (const Assignment& assignment : layer) {
        if (assignment.setting->kind != Kind::command) continue;
        if (os::run({{"/bin/sh", "-n", "-c", "--", assignment.text}, {}}, patience).succeeded) {
            continue;
        }
        assignment.reject("is not a command that /bin/sh can read",
                          "check its quotes and brackets");
    }
}

// Takes layers from the lowest to the highest, and remembers which had the last word.
class Resolution {
public:
    explicit Resolution(Options base) : options_(std::move(base)) {}

    void add(const Layer& layer) {
        ++rank_;
        for (const Assignment& assignment : layer) {
            assignment.apply_to(options_);
            words_[name_of(assignment)] = {&assignment, rank_};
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
        settle_headrooms();
        settle_commands();
        options_.policy.max_loss_is_set = words_.contains("max-loss");
        for (const auto& [card, speed] : options_.speeds.given) {
            if (words_.at(to_string(card)).said->source != SettingSource::option) {
                options_.speeds.configured.insert(card);
            }
        }
        return options_;
    }

    void list(const std::string& project, std::vector<report::ShownSetting>& listing) const {
        for (const Setting& setting : all_settings()) {
            if (setting.reach == (project.empty() ? Reach::project : Reach::host)) continue;
            auto values = setting.values_in(options_);
            if (values.empty()) values.emplace_back();
            for (report::SettingValue& value : values) {
                auto* const text = std::get_if<std::string>(&value);
                const auto word = words_.find(name_of({&setting, text ? *text : ""}));
                if (text && setting.kind == Kind::command) *text = without_password(*text);
                auto& shown = listing.emplace_back(
                    report::ShownSetting{std::string{setting.key}, project, value});
                if (word == words_.end()) continue;
                shown.source = word->second.said->source;
                shown.origin = word->second.said->origin;
            }
        }
    }

private:
    struct Word {
        const Assignment* said = nullptr;
        int rank = 0;
    };

    // Each card's speed is a setting of its own.
    static std::string name_of(const Assignment& assignment) {
        std::string_view text = assignment.text;
        const auto card = parse_card_id(trimmed(take_until(text, '=')));
        const bool is_speed = assignment.setting->kind == Kind::speed && card;
        return is_speed ? to_string(*card) : std::string{assignment.setting->key};
    }

    int rank_of(const std::string& key) const {
        const auto word = words_.find(key);
        return word == words_.end() ? 0 : word->second.rank;
    }

    bool is_new(const std::string& key) const { return rank_of(key) == rank_; }

    bool headrooms_conflict() const {
        return options_.policy.min_headroom > options_.policy.headroom;
    }

    [[noreturn]] void reject(const std::string& key, std::string_view relation,
                             std::string_view other) const {
        const Assignment& said = *words_.at(key).said;
        said.reject(fmt::format("{} {}", relation, said.spelling_of(*find_setting(other))));
    }

    void require_both(const std::string& key, const std::string& partner) const {
        if (is_new(key) && !is_new(partner)) reject(key, "needs", partner);
    }

    template <class Value>
    void forget(const std::string& key, Value& value) {
        words_.erase(key);
        value = {};
    }

    // The one that was set with less authority gives way.
    void settle_headrooms() {
        if (!headrooms_conflict()) return;
        plan::Policy& policy = options_.policy;
        if (rank_of("headroom") > rank_of("min-headroom")) {
            policy.min_headroom = policy.headroom;
            words_["min-headroom"] = words_.at("headroom");
        } else {
            policy.headroom = policy.min_headroom;
            words_["headroom"] = words_.at("min-headroom");
        }
    }

    // Commands that were written for one folder would stop the wrong client for another.
    void settle_commands() {
        if (commanded_folder_ && !is_same_folder(*commanded_folder_, *options_.clients.data_dir)) {
            forget("stop-command", options_.clients.commands.stop);
            forget("start-command", options_.clients.commands.start);
        }
        options_.clients.commands.are_tied_to_the_folder = commanded_folder_.has_value();
        if (options_.clients.all && !options_.clients.commands.stop.empty() &&
            !options_.clients.data_dir) {
            reject("stop-command", "is for one client among all, so it needs", "data-dir");
        }
    }

    Options options_;
    int rank_ = 0;
    std::map<std::string, Word> words_;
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

Configuration configure(const Options& base, const Layer& command_line,
                        const std::optional<os::Path>& chosen_file,
                        const std::vector<std::string>& environment) {
    const Variables variables = read_variables(environment);
    Configuration result{.listing = {choose_file(chosen_file, variables.config_file)}};
    const ConfigFile file = read_chosen(result.listing.front());
    result.distrust = file.distrust;

    const auto resolve = [&](const ProjectSection& section) {
        Resolution resolution{base};
        for (const Layer* layer :
             {&file.settings, &section.settings, &variables.settings, &command_line}) {
            resolution.add(*layer);
        }
        Options options = resolution.finish();
        options.policy.project = section.url;
        resolution.list(section.url, result.listing);
        return options;
    };
    result.options = resolve({});
    for (const Layer* layer : {&file.settings, &variables.settings, &command_line}) {
        require_sound_commands(*layer);
    }
    for (const ProjectSection& section : file.projects) {
        result.options.policy.projects.push_back(resolve(section).policy);
    }
    return result;
}

}  // namespace retime::cli
