#include "command_table.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "output.hpp"
#include "retime/commands/split.hpp"
#include "retime/model/text.hpp"
#include "retime/watch/watch.hpp"

namespace retime::cli {
namespace {

using commands::Options;

// `choices` names the formats that the command has.
void add_format_option(CLI::App& command, commands::Format& format, std::string_view choices) {
    const auto take = [&format, choices](const std::string& name) {
        const auto named = format_named(name);
        if (!named || !contains(choices, name)) {
            throw CLI::ValidationError(fmt::format("--format takes {}, not '{}'", choices, name));
        }
        format = *named;
    };
    command
        .add_option_function<std::string>("--format", take,
                                          fmt::format("For monitoring: {}", choices))
        ->type_name("FORMAT")
        ->excludes("--json");
}

void add_status_options(CLI::App& command, Options& options) {
    add_format_option(command, options.output.format, "prometheus, nagios or classad");
}

void add_probe_options(CLI::App& command, Options& options) {
    add_format_option(command, options.output.format, "classad");
    command.add_flag("--include-cpu", options.speeds.include_cpu,
                     "Also measure OpenCL CPU devices");
}

void add_history_options(CLI::App& command, Options& options) {
    command.add_option("--svg", options.svg_file, "Also draw the run times against their limits")
        ->type_name("FILE");
    command.add_option("--project", options.history_project, "Only this project, by name or URL")
        ->type_name("PROJECT");
}

void add_doctor_options(CLI::App& command, Options& options) {
    command.add_flag("--apply", options.apply, "Write the exclude_gpu rules that it proposes");
}

void add_watch_options(CLI::App& command, Options& options) {
    command.add_flag("--apply", options.apply, "Also keep an app off a card that keeps failing it");
}

void add_undo_options(CLI::App& command, Options& options) {
    command.add_flag("--limits", options.undo.limits, "Only put back the limits and estimates");
    command.add_flag("--rules", options.undo.rules,
                     "Only take out the exclude_gpu rules that it added");
}

void add_move_options(CLI::App& command, Options& options) {
    plan::MoveRequest& request = options.move.request;
    command.add_option("--project", request.project, "The project's name or URL")
        ->type_name("PROJECT")
        ->required();
    command.add_option("--app", request.app, "The app's short name")->type_name("NAME")->required();
    command.add_option("--from", request.from, "The plan class that the tasks have, or cpu")
        ->type_name("CLASS")
        ->required();
    command.add_option("--to", request.to, "The plan class to give them, or cpu")
        ->type_name("CLASS")
        ->required();
    const auto take_count = [&request](const std::string& text) {
        request.count = parse_number<std::size_t>(text);
        if (request.count.value_or(0) > 0) return;
        throw CLI::ValidationError(
            fmt::format("--count must be a whole number from 1, not '{}'", text));
    };
    command.add_option_function<std::string>("--count", take_count, "Move no more than this many")
        ->type_name("N");
    command.add_option("--match", request.pattern, "Only tasks whose names fit this shell pattern")
        ->type_name("PATTERN");
    command.add_flag("--yes", options.move.confirmed,
                     "Move them; without this, only show the plan");
}

void add_split_options(CLI::App& command, Options& options) {
    plan::SplitRequest& request = options.split.request;
    const auto take_card = [&request](const std::string& text) {
        const auto card = parse_card_id(text);
        if (card) return request.cards.push_back(*card);
        throw CLI::ValidationError(fmt::format("give a card such as nvidia:1, not '{}'", text));
    };
    command.add_option("--card", "Give only this card, with any like it, a client of its own")
        ->type_name("CARD")
        ->expected(1)
        ->take_all()
        ->each(take_card);
    const auto take_count = [&request](const std::string& text) {
        std::string_view rest = text;
        const auto card = parse_card_id(take_until(rest, '='));
        const int count = parse_number<int>(rest).value_or(0);
        if (!card || count < 1 || count > plan::most_tasks_per_card) {
            throw CLI::ValidationError(
                fmt::format("give a card and a count from 1 to {}, such as "
                            "nvidia:0=2, not '{}'",
                            plan::most_tasks_per_card, text));
        }
        request.tasks_per_card[*card] = count;
    };
    command.add_option("--tasks-per-card", "Run this many tasks at once on that kind of card")
        ->type_name("CARD=N")
        ->expected(1)
        ->take_all()
        ->each(take_count);
    command.add_flag("--yes", options.split.confirmed, "Do it; without this, only show the plan");
}

void add_join_options(CLI::App& command, Options& options) {
    command.add_flag("--yes", options.split.confirmed, "Do it; without this, only show the plan");
}

constexpr CommandRow command_rows[] = {
    {"setup", "Protect this host: check BOINC, measure the cards and turn on the watcher", nullptr,
     "all verbose quiet dry-run detailed-exit-code speed max-loss stop-command start-command "
     "probe-dir probe-timeout",
     "See what it would do", "setup --dry-run"},

    {"status", "Say whether this host is protected, and show its cards and tasks", commands::status,
     "all verbose speed min-headroom stop-command start-command", "See every task that is at risk",
     "status --verbose", add_status_options},

    {"doctor", "Say why tasks fail or never start, and what to do", commands::doctor,
     "all verbose quiet dry-run detailed-exit-code speed min-headroom stop-command start-command "
     "probe-dir probe-timeout",
     "See which rules it would write", "doctor --apply --dry-run", add_doctor_options},

    {"log", "Show what boinc-retime has done and noticed, and when", commands::log, "all",
     "See the log of every client on this host", "log --all"},

    {"history", "Show how long tasks take, for each app and card", commands::history, "all",
     "Draw the run times", "history --svg times.svg", add_history_options},

    {"watch", "Stay running, and raise limits before a task runs out of time", watch::watch,
     "all quiet dry-run speed headroom min-headroom max-loss allow-card-change stop-command "
     "start-command notify-command probe-dir probe-timeout",
     "Follow the tasks, and change nothing", "watch --dry-run", add_watch_options},

    {"fix", "Correct time limits and estimates now, restarting BOINC only if needed", commands::fix,
     "all verbose quiet dry-run force detailed-exit-code speed headroom min-headroom max-loss wait "
     "horizon allow-card-change stop-command start-command notify-command probe-dir probe-timeout",
     "See what would change", "fix --dry-run"},

    {"undo", "Put back what boinc-retime has changed", commands::undo,
     "all verbose quiet dry-run detailed-exit-code max-loss wait allow-card-change stop-command "
     "start-command notify-command",
     "Let every app use every card again, and keep the raised limits", "undo --rules",
     add_undo_options},

    {"probe", "Measure the cards, and remember their speeds", commands::probe,
     "all verbose quiet dry-run max-loss wait allow-card-change probe-dir probe-timeout",
     "Wait up to half an hour for the tasks to save their work, then measure", "probe --wait 30m",
     add_probe_options},

    {"move", "Move unstarted tasks to another version of their app", commands::move,
     "verbose quiet dry-run detailed-exit-code speed headroom max-loss wait allow-card-change "
     "stop-command start-command",
     "See how two GPU tasks would be moved to the CPU",
     "move --project Pulsars --app search --from cuda --to cpu --count 2 --dry-run",
     add_move_options},

    {"split", "Give each kind of card a BOINC client of its own", commands::split,
     "quiet dry-run detailed-exit-code speed headroom max-loss wait allow-card-change stop-command "
     "start-command",
     "See the plan for two tasks at once on the first card",
     "split --tasks-per-card nvidia:0=2 --dry-run", add_split_options},

    {"join", "Go back to one BOINC client for all cards", commands::join,
     "quiet dry-run detailed-exit-code speed headroom max-loss wait allow-card-change stop-command "
     "start-command",
     "See what it would wait for", "join --dry-run", add_join_options},

    {"config", "Check the settings, and show where each came from", nullptr, "",
     "Check a file before you install it", "config --config new.conf"},
};

}  // namespace

std::span<const CommandRow> all_commands() {
    return command_rows;
}

}  // namespace retime::cli
