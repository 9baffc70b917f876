#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "monitors.hpp"
#include "retime/cli/cli.hpp"
#include "retime/model/number.hpp"
#include "retime/model/text.hpp"

namespace retime::cli {
namespace {

using commands::Options;

[[noreturn]] void reject(const std::string& message) {
    throw Error(Failure::usage, message, "see boinc-retime --help");
}

double number_between(std::string_view text, double least, double greatest, std::string_view what) {
    const auto value = parse_number<double>(text);
    if (value && *value >= least && *value <= greatest) return *value;
    reject(fmt::format("{} must be a number from {} to {}, not '{}'", what, least, greatest, text));
}

void add_speed(Options& options, const std::string& text) {
    std::string_view rest = text;
    const auto card = parse_card_id(take_until(rest, '='));
    if (!card) {
        reject(fmt::format(
            "--speed takes VENDOR:NUMBER=GFLOPS, with nvidia, amd or intel, not '{}'", text));
    }
    options.given_speeds[*card] =
        Flops{number_between(rest, 1e-3, 1e9, "a --speed in GFLOPS") * giga};
}

// Every command takes every option that makes sense for any, so that scripts can share one list.
class OptionTable {
public:
    OptionTable(CLI::App& command, Options& options) : command_(command), options_(options) {}

    void add_all() {
        text("--data-dir", "DIR",
             "BOINC's data folder (default: the running client's, then the usual places)",
             [&options = options_](const std::string& path) { options.data_folder = path; });
        command_.add_flag("--json", options_.json, "Print one JSON document, on failure too");
        command_.add_flag("--quiet", options_.quiet, "Print nothing on success");
        command_.add_flag("--dry-run", options_.dry_run,
                          "Show the plan; write, pause and stop nothing");
        command_.add_flag("--force", options_.force, "Apply the plan even when nothing is at risk");
        command_.add_flag("--detailed-exit-code", options_.detailed_exit_code,
                          "Exit 2 when something changed, or would");
        command_
            .add_option("--speed",
                        "A card's speed instead of probing it, such as nvidia:1=130; repeatable")
            ->type_name("CARD=GFLOPS")
            ->expected(1)
            ->take_all()
            ->each([&options = options_](const std::string& speed) { add_speed(options, speed); });
        ratio("--headroom", options_.policy.headroom,
              "Limits become this many times the slowest card's time");
        ratio("--min-headroom", options_.policy.min_headroom,
              "A task with less than this is at risk");
        seconds("--max-loss", options_.max_loss, 0,
                "Most unsaved work, per task, that a stop may discard");
        seconds("--wait", options_.wait, 0, "How long to wait for checkpoints before deferring");
        text("--horizon", "SECONDS",
             "Restart only for tasks that could fail before then; for cron, its period",
             [&options = options_](const std::string& value) {
                 options.horizon = Seconds{number_between(value, 0, 1e9, "--horizon")};
             });
        command_.add_flag("--allow-card-change", options_.allow_card_change,
                          "Go ahead when a running task cannot be kept on its card");
        auto* stop = text(
            "--stop-command", "COMMAND", "Shell command that stops the client",
            [&options = options_](const std::string& line) { options.supervisor.stop = line; });
        auto* start = text(
            "--start-command", "COMMAND", "Shell command that starts the client",
            [&options = options_](const std::string& line) { options.supervisor.start = line; });
        stop->needs(start);
        start->needs(stop);
        text("--probe-dir", "DIR", "Where the probe programs are",
             [&options = options_](const std::string& path) {
                 options.probe_folder = std::filesystem::absolute(path);
             });
        seconds("--probe-timeout", options_.probe_timeout, 0.1,
                "How long a probe program may take");
    }

private:
    template <class Take>
    CLI::Option* text(const std::string& name, const std::string& type, const std::string& help,
                      Take take) {
        const std::function<void(const std::string&)> take_unless_empty =
            [name, take](const std::string& value) {
                if (value.empty()) reject(name + " cannot be empty");
                take(value);
            };
        return command_.add_option_function(name, take_unless_empty, help)
            ->type_name(type)
            ->take_last();
    }

    void ratio(const std::string& name, double& target, const std::string& help) {
        text(name, "N", fmt::format("{} (default {})", help, target),
             [name, &target](const std::string& value) {
                 target = number_between(value, 1, 1e6, name);
             });
    }

    void seconds(const std::string& name, Seconds& target, double least, const std::string& help) {
        text(name, "SECONDS", fmt::format("{} (default {})", help, target.count()),
             [name, least, &target](const std::string& value) {
                 target = Seconds{number_between(value, least, 1e9, name)};
             });
    }

    CLI::App& command_;
    Options& options_;
};

// `choices` names the formats that the command has.
CLI::App* add_format_option(CLI::App* command, commands::Format& format, std::string_view choices) {
    const auto take = [&format, choices](const std::string& name) {
        const auto named = format_named(name);
        if (!named || !contains(choices, name)) {
            reject(fmt::format("--format takes {}, not '{}'", choices, name));
        }
        format = *named;
    };
    command
        ->add_option_function<std::string>("--format", take,
                                           fmt::format("For monitoring: {}", choices))
        ->type_name("FORMAT")
        ->excludes("--json");
    return command;
}

void add_move_options(CLI::App& command, commands::MoveOptions& move) {
    plan::MoveRequest& request = move.request;
    command.add_option("--project", request.project, "The project's URL")
        ->type_name("URL")
        ->required();
    command.add_option("--app", request.app, "The app's short name")->type_name("NAME")->required();
    command.add_option("--from", request.from, "The plan class that the tasks have, or cpu")
        ->type_name("CLASS")
        ->required();
    command.add_option("--to", request.to, "The plan class to give them, or cpu")
        ->type_name("CLASS")
        ->required();
    command
        .add_option_function<std::string>(
            "--count",
            [&](const std::string& text) {
                request.count = parse_number<std::size_t>(text);
                if (request.count.value_or(0) == 0)
                    reject(fmt::format("--count must be a whole number from 1, not '{}'", text));
            },
            "Move no more than this many")
        ->type_name("N");
    command.add_option("--match", request.pattern, "Only tasks whose names fit this shell pattern")
        ->type_name("PATTERN");
    command.add_flag("--yes", move.confirmed, "Move them; without this, only show the plan");
}

// With only one of the two given, the other gives way rather than contradict it.
void reconcile_headrooms(const CLI::App& command, plan::Policy& policy) {
    if (policy.min_headroom <= policy.headroom) return;
    if (command.count("--min-headroom") == 0) {
        policy.min_headroom = policy.headroom;
    } else if (command.count("--headroom") == 0) {
        policy.headroom = policy.min_headroom;
    } else {
        reject("--min-headroom cannot be above --headroom");
    }
}

}  // namespace

Invocation parse(std::vector<std::string> arguments) {
    Invocation invocation;
    CLI::App app{"Keeps BOINC from aborting tasks on a host whose GPUs differ in speed.",
                 "boinc-retime"};
    app.set_version_flag("--version", "boinc-retime " RETIME_VERSION);
    app.require_subcommand(0, 1);
    app.footer("Options come after the command; `boinc-retime fix --help` lists them.");
    app.get_formatter()->column_width(28);

    const auto add_command = [&](const std::string& name, const std::string& help, auto command) {
        CLI::App* const parser = app.add_subcommand(name, help)->footer("");
        OptionTable{*parser, invocation.options}.add_all();
        parser->callback([&invocation, parser, command] {
            invocation.name = parser->get_name();
            invocation.command = command;
            reconcile_headrooms(*parser, invocation.options.policy);
        });
        return parser;
    };
    add_format_option(
        add_command("status", "Show the cards, each app's headroom on them, and the tasks at risk",
                    commands::status),
        invocation.options.format, "prometheus, nagios or classad");
    add_format_option(
        add_command("probe", "Measure the cards and cache the result", commands::probe),
        invocation.options.format, "classad")
        ->add_flag("--include-cpu", invocation.options.include_cpu,
                   "Also measure OpenCL CPU devices");
    add_command("fix", "Correct time limits and estimates, restarting the client only if needed",
                commands::fix);
    add_command("undo", "Put back the values that fix changed", commands::undo);
    add_command("watch", "Stay running, learn run times, and fix at the best moment",
                commands::watch);
    add_command("history", "Show run times for each app and card", commands::history)
        ->add_option("--svg", invocation.options.svg_file, "Also draw them against the limit")
        ->type_name("FILE");
    add_command("doctor", "Say why tasks fail or never start, with the remedy", commands::doctor)
        ->add_flag("--apply", invocation.options.apply,
                   "Write the exclude_gpu rules that it proposes");
    add_move_options(*add_command("move", "Move unstarted tasks to another version of their app",
                                  commands::move),
                     invocation.options.move);

    try {
        std::ranges::reverse(arguments);  // as CLI11 wants them
        app.parse(arguments);
    } catch (const CLI::CallForVersion& version) {
        return {.help = std::string{version.what()} + '\n'};
    } catch (const CLI::Success&) {
        return {.help = app.help()};
    } catch (const CLI::ParseError& error) {
        reject(error.what());
    }
    if (!invocation.command) {
        reject("a command is needed: status, probe, fix, undo, watch, history, doctor or move");
    }
    return invocation;
}

}  // namespace retime::cli
