#include "settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "retime/model/text.hpp"

namespace retime::cli {
namespace {

using commands::Options;
using report::SettingSource;
using report::SettingValue;

constexpr Setting table[] = {
    {"data-dir", Kind::folder,
     "BOINC's data folder (default: the running client's, then the usual places)",
     [](Options& o) -> Slot { return &o.clients.data_dir; }},
    {"all", Kind::flag, "Handle every client on this host, with one probe",
     [](Options& o) -> Slot { return &o.clients.all; }},
    {"speed", Kind::speed, "A card's speed instead of probing it, such as nvidia:1=130; repeatable",
     [](Options& o) -> Slot { return &o.speeds.given; }},
    {"ignore", Kind::flag, "Leave the project alone",
     [](Options& o) -> Slot { return &o.policy.ignore; }, 0, Reach::project},
    {"headroom", Kind::ratio, "Limits become this many times the slowest card's time",
     [](Options& o) -> Slot { return &o.policy.headroom; }, 1, Reach::both},
    {"min-headroom", Kind::ratio, "A task with less than this is at risk",
     [](Options& o) -> Slot { return &o.policy.min_headroom; }, 1, Reach::both},
    {"max-loss", Kind::seconds,
     "Most work of any task that a restart may discard; if set, even for a rescue",
     [](Options& o) -> Slot { return &o.policy.max_loss; }, 0, Reach::both},
    {"wait", Kind::seconds, "How long to wait for checkpoints before deferring",
     [](Options& o) -> Slot { return &o.restart.wait; }},
    {"horizon", Kind::seconds,
     "Restart only for tasks that could fail before then; for cron, its period",
     [](Options& o) -> Slot { return &o.restart.horizon; }},
    {"allow-card-change", Kind::flag, "Go ahead when a running task cannot be kept on its card",
     [](Options& o) -> Slot { return &o.restart.allow_card_change; }},
    {.key = "stop-command",
     .kind = Kind::command,
     .help = "Shell command that stops the client",
     .slot_in = [](Options& o) -> Slot { return &o.clients.commands.stop; },
     .names_a_program = true},
    {.key = "start-command",
     .kind = Kind::command,
     .help = "Shell command that starts the client",
     .slot_in = [](Options& o) -> Slot { return &o.clients.commands.start; },
     .names_a_program = true},
    {.key = "probe-dir",
     .kind = Kind::folder,
     .help = "Where the probe programs are",
     .slot_in = [](Options& o) -> Slot { return &o.speeds.probe_dir; },
     .names_a_program = true},
    {"probe-timeout", Kind::seconds, "How long a probe program may take",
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
        *time = Seconds{number(from.text, from.setting->least, 1e9)};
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

struct Shower {
    using Values = std::vector<SettingValue>;

    Values operator()(const bool* flag) const { return {*flag}; }
    Values operator()(const double* ratio) const { return {*ratio}; }
    Values operator()(const Seconds* time) const { return {time->count()}; }
    Values operator()(const os::Path* path) const { return (*this)(&path->native()); }
    Values operator()(const std::string* text) const {
        return text->empty() ? Values{} : Values{*text};
    }

    Values operator()(const GivenSpeeds* speeds) const {
        Values values;
        for (const auto& [card, speed] : *speeds) {
            values.emplace_back(fmt::format("{}={:.12g}", to_string(card), speed.value / giga));
        }
        return values;
    }

    template <class Value>
    Values operator()(const std::optional<Value>* value) const {
        return *value ? (*this)(&**value) : Values{};
    }
};

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

}  // namespace

std::string Setting::option() const {
    return fmt::format("--{}", key);
}

std::string Setting::variable() const {
    std::string name = "BOINC_RETIME_";
    for (const char c : key) name += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
    return name;
}

std::string_view Setting::placeholder() const {
    constexpr std::array names{"", "N", "SECONDS", "DIR", "COMMAND", "CARD=GFLOPS"};
    return names.at(static_cast<std::size_t>(kind));
}

std::vector<SettingValue> Setting::values_in(Options options) const {
    return std::visit(Shower{}, slot_in(options));
}

std::span<const Setting> all_settings() {
    return table;
}

const Setting* find_setting(std::string_view key) {
    const Setting* const found = std::ranges::find(table, key, &Setting::key);
    return found == std::end(table) ? nullptr : found;
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& names,
                       std::string otherwise) {
    constexpr std::size_t longest_name = 64;
    constexpr std::size_t most_slips = 3;
    const std::string typed = lower_case(wrong.substr(0, longest_name));
    const auto distance = [&](const std::string& name) {
        return edit_distance(typed, lower_case(name));
    };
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
        remedy = is_option ? "see boinc-retime --help" : "see man boinc-retime.conf";
    }
    throw Error(is_option ? Failure::usage : Failure::configuration,
                fmt::format("{}{} {}", source == SettingSource::file ? origin + ": " : "",
                            spelling_of(*setting), complaint),
                std::move(remedy));
}

}  // namespace retime::cli
