#include "retime/cli/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"

namespace retime::cli {
namespace {

using commands::Options;
using report::SettingSource;
using report::SettingValue;

constexpr Setting table[] = {
    {"data-dir", "BOINC's data folder, if it is not found without this",
     [](Options& o) -> Slot { return &o.clients.data_dir; }},
    {"all", "Handle every BOINC client on this computer",
     [](Options& o) -> Slot { return &o.clients.all; }},
    {"speed", "Use this speed instead of measuring, as in nvidia:1=130; repeatable",
     [](Options& o) -> Slot { return &o.speeds.given; }},
    {"ignore", "Leave the project alone", [](Options& o) -> Slot { return &o.policy.ignore; }, 0,
     SettingScope::project},
    {"headroom", "Raise limits to N times the slowest card's run time",
     [](Options& o) -> Slot { return &o.policy.headroom; }, 1, SettingScope::both},
    {"min-headroom", "At risk means a limit under N times its run time",
     [](Options& o) -> Slot { return &o.policy.min_headroom; }, 1, SettingScope::both},
    {"max-loss", "Most of a task's work that a restart may discard",
     [](Options& o) -> Slot { return &o.policy.max_loss; }, 0, SettingScope::both},
    {"wait", "How long to wait for tasks to save their work",
     [](Options& o) -> Slot { return &o.restart.wait; }},
    {"horizon", "Restart only for tasks that could fail this soon",
     [](Options& o) -> Slot { return &o.restart.horizon; }},
    {"allow-card-change", "Go ahead when a running task cannot be kept on its card",
     [](Options& o) -> Slot { return &o.restart.allow_card_change; }},
    {.key = "stop-command",
     .help = "Shell command that stops the client",
     .slot_in = [](Options& o) -> Slot { return &o.clients.commands.stop; },
     .names_a_program = true},
    {.key = "start-command",
     .help = "Shell command that starts the client",
     .slot_in = [](Options& o) -> Slot { return &o.clients.commands.start; },
     .names_a_program = true},
    {.key = "notify-command",
     .help = "Shell command that gets each event, as a line of JSON on its input",
     .slot_in = [](Options& o) -> Slot { return &o.notify_command; },
     .names_a_program = true},
    {.key = "probe-dir",
     .help = "Where the probe programs are",
     .slot_in = [](Options& o) -> Slot { return &o.speeds.probe_dir; },
     .names_a_program = true},
    {"probe-timeout", "How long a probe program may take",
     [](Options& o) -> Slot { return &o.speeds.probe_timeout; }, 0.1},
};

struct Reader {
    const Assignment& from;

    double number(std::string_view text, double least, double greatest) const {
        const auto value = parse_number<double>(text);
        if (value && *value >= least && *value <= greatest) return *value;
        from.reject(fmt::format("must be a number from {} to {}, not '{}'", least, greatest, text));
    }

    void operator()(bool* flag) const {
        const std::string word = lower_case(from.text);
        *flag = word == "true" || word == "yes" || word == "on" || word == "1";
        if (*flag || word == "false" || word == "no" || word == "off" || word == "0") return;
        from.reject(fmt::format("must be true or false, not '{}'", from.text));
    }

    void operator()(double* ratio) const { *ratio = number(from.text, from.setting->least, 1e6); }

    void operator()(Seconds* time) const {
        const auto value = parse_duration(from.text);
        if (!value) {
            from.reject(fmt::format("must be a time such as 90s, 10m or 2h, not '{}'", from.text));
        }
        if (!(value->count() >= from.setting->least && value->count() <= 1e9)) {
            from.reject(fmt::format("must be from {} to 1000000000 seconds, not '{}'",
                                    from.setting->least, from.text));
        }
        *time = *value;
    }

    void operator()(os::Path* path) const {
        // A file is read from wherever cron or a unit happens to start us.
        if (from.source == SettingSource::file && !from.text.starts_with('/')) {
            from.reject(fmt::format("must be a full path from /, not '{}'", from.text));
        }
        *path = std::filesystem::absolute(from.text);
    }

    void operator()(std::string* command) const { *command = from.text; }

    void operator()(GivenSpeeds* speeds) const {
        std::string_view rest = from.text;
        const auto card = parse_card_id(trimmed(take_until(rest, '=')));
        if (!card) {
            from.reject(fmt::format(
                "takes VENDOR:NUMBER=GFLOPS, with nvidia, amd or intel, not '{}'", from.text));
        }
        (*speeds)[*card] = Flops{number(trimmed(rest), 1e-3, 1e9) * giga};
    }

    template <class Value>
    void operator()(std::optional<Value>* value) const {
        (*this)(&value->emplace());
    }
};

using Values = std::vector<SettingValue>;

Values format_value(bool flag) {
    return {flag};
}

Values format_value(double ratio) {
    return {ratio};
}

Values format_value(Seconds time) {
    return {time.count()};
}

// A path comes here too.
Values format_value(const std::string& text) {
    return text.empty() ? Values{} : Values{text};
}

Values format_value(const GivenSpeeds& speeds) {
    Values values;
    for (const auto& [card, speed] : speeds) {
        values.emplace_back(fmt::format("{}={:.12g}", to_string(card), speed.value / giga));
    }
    return values;
}

template <class Value>
Values format_value(const std::optional<Value>& value) {
    return value ? format_value(*value) : Values{};
}

template <class... Types>
bool is_of_type(const Setting& setting) {
    Options any;
    return (std::holds_alternative<Types*>(setting.slot_in(any)) || ...);
}

std::optional<Seconds> unit_named(std::string_view name) {
    constexpr std::pair<std::string_view, double> units[] = {{" s sec secs second seconds ", 1},
                                                             {" m min mins minute minutes ", 60},
                                                             {" h hr hrs hour hours ", 3600},
                                                             {" d day days ", 86400}};
    for (const auto& [names, seconds] : units) {
        if (contains(names, fmt::format(" {} ", name))) return Seconds{seconds};
    }
    return std::nullopt;
}

}  // namespace

bool Setting::is_flag() const {
    return is_of_type<bool>(*this);
}

bool Setting::is_command() const {
    return is_of_type<std::string>(*this);
}

bool Setting::is_speed() const {
    return is_of_type<GivenSpeeds>(*this);
}

std::string Setting::option() const {
    return fmt::format("--{}", key);
}

std::string Setting::variable() const {
    std::string name = "BOINC_RETIME_";
    for (const char c : key) name += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
    return name;
}

std::string_view Setting::placeholder() const {
    if (is_of_type<Seconds, std::optional<Seconds>>(*this)) return "TIME";
    if (is_of_type<os::Path, std::optional<os::Path>>(*this)) return "DIR";
    if (is_command()) return "COMMAND";
    return is_speed() ? "CARD=GFLOPS" : "N";
}

std::string Setting::default_text() const {
    const Values values = values_in({});
    const auto* const number = values.empty() ? nullptr : std::get_if<double>(&values.front());
    if (number == nullptr) return "";
    if (!is_of_type<Seconds>(*this)) return fmt::format("{}", *number);
    return *number < 60 ? fmt::format("{}s", *number) : fmt::format("{}m", *number / 60);
}

std::vector<SettingValue> Setting::values_in(Options options) const {
    return std::visit([](const auto* value) { return format_value(*value); }, slot_in(options));
}

std::span<const Setting> all_settings() {
    return table;
}

const Setting* find_setting(std::string_view key) {
    const Setting* const found = std::ranges::find(table, key, &Setting::key);
    return found == std::end(table) ? nullptr : found;
}

std::optional<Seconds> parse_duration(std::string_view text) {
    if (const auto seconds = parse_number<double>(text)) return Seconds{*seconds};
    const std::string typed = lower_case(text);
    std::string_view rest = typed;
    const auto take_all_of = [&rest](std::string_view characters) {
        const std::string_view taken = rest.substr(0, rest.find_first_not_of(characters));
        rest = trimmed(rest.substr(taken.size()));
        return taken;
    };
    Seconds total{};
    Seconds last_unit = Seconds::max();
    do {
        const auto count = parse_number<double>(take_all_of("0123456789."));
        const auto unit = unit_named(take_all_of("abcdefghijklmnopqrstuvwxyz"));
        if (!count || !unit || *unit >= last_unit) return std::nullopt;
        total += *count * *unit;
        last_unit = *unit;
    } while (!rest.empty());
    return total;
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& names,
                       std::string otherwise) {
    constexpr std::size_t longest_name = 64;
    constexpr std::size_t most_slips = 3;
    const std::string typed = lower_case(wrong.substr(0, longest_name));
    const auto distance = [&](const std::string& name) {
        return edit_distance(typed, lower_case(name));
    };
    const auto begins_so = [&](const std::string& name) {
        return typed.size() >= most_slips && lower_case(name).starts_with(typed);
    };
    if (std::ranges::count_if(names, begins_so) == 1) {
        return fmt::format("did you mean {}?", *std::ranges::find_if(names, begins_so));
    }
    const std::string nearest = std::ranges::min(names, {}, distance);
    if (distance(nearest) > std::min(most_slips, nearest.size() / 2)) return otherwise;
    return fmt::format("did you mean {}?", nearest);
}

void Assignment::apply_to(Options& options) const {
    if (text.empty()) reject("cannot be empty");
    std::visit(Reader{*this}, setting->slot_in(options));
}

std::string Assignment::spelling_of(const Setting& other) const {
    if (source == SettingSource::option) return other.option();
    return source == SettingSource::variable ? other.variable() : std::string{other.key};
}

void Assignment::reject(std::string_view complaint, std::string remedy) const {
    const bool is_option = source == SettingSource::option;
    if (remedy.empty()) {
        remedy = is_option ? "`man boinc-retime` describes the options"
                           : "`man boinc-retime.conf` describes the settings";
    }
    throw Error(is_option ? Failure::usage : Failure::configuration,
                fmt::format("{}{} {}", source == SettingSource::file ? origin + ": " : "",
                            spelling_of(*setting), complaint),
                std::move(remedy));
}

}  // namespace retime::cli
