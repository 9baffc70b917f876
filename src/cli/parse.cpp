// Reads the command line.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "output.hpp"
#include "retime/cli/settings.hpp"
#include "retime/model/text.hpp"
#include "retime/watch/watch.hpp"

namespace retime::cli {
namespace {

using commands::Options;

[[noreturn]] void reject(const std::string& message) {
    throw Error(Failure::usage, message, "see boinc-retime --help");
}

void add_setting(CLI::App& command, const Setting& setting, Assignments& given) {
    std::string help{setting.help};
    for (const report::SettingValue& value : setting.values_in({})) {
        if (const auto* number = std::get_if<double>(&value)) {
            help += fmt::format(" (default {})", *number);
        }
    }
    CLI::Option* const option = setting.is_flag()
                                    ? command.add_flag(setting.option(), std::as_const(help))
                                    : command.add_option(setting.option(), std::as_const(help))
                                          ->type_name(std::string{setting.placeholder()})
                                          ->expected(1);
    option->take_all()->each([&setting, &given](const std::string& text) {
        given.push_back({&setting, text, report::SettingSource::option, setting.option()});
    });
}

// Every command takes every option that makes sense for any, so that scripts can share one list.
void add_shared_options(CLI::App& command, Invocation& invocation) {
    Options& options = invocation.options;
    command.add_flag("--json", options.output.json, "Print one JSON document, on failure too");
    command.add_flag("--quiet", options.output.quiet, "Print nothing on success");
    command.add_flag("--dry-run", options.dry_run, "Show the plan; write, pause and stop nothing");
    command.add_flag("--force", options.restart.force,
                     "Apply the plan even when nothing is at risk");
    command.add_flag("--detailed-exit-code", options.output.detailed_exit_code,
                     "Exit 2 when something changed, or would");
    command
        .add_option_function<std::string>(
            "--config",
            [&invocation](const std::string& path) {
                if (path.empty()) reject("--config cannot be empty");
                invocation.config_file = path;
            },
            fmt::format("Read this instead of {}; /dev/null for none", usual_config_file))
        ->type_name("FILE")
        ->take_last();
    for (const Setting& setting : all_settings()) {
        if (setting.scope != SettingScope::project)
            add_setting(command, setting, invocation.settings);
    }
}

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
                if (request.count.value_or(0) == 0) {
                    reject(fmt::format("--count must be a whole number from 1, not '{}'", text));
                }
            },
            "Move no more than this many")
        ->type_name("N");
    command.add_option("--match", request.pattern, "Only tasks whose names fit this shell pattern")
        ->type_name("PATTERN");
    command.add_flag("--yes", move.confirmed, "Move them; without this, only show the plan");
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

    const auto add_command = [&](const std::string& name, const std::string& help,
                                 commands::Command command) {
        CLI::App* const parser = app.add_subcommand(name, help)->footer("");
        add_shared_options(*parser, invocation);
        parser->callback([&invocation, parser, command] {
            invocation.name = parser->get_name();
            invocation.command = command;
        });
        return parser;
    };
    add_format_option(
        add_command("status", "Show the cards, each app's headroom on them, and the tasks at risk",
                    commands::status),
        invocation.options.output.format, "prometheus, nagios or classad");
    add_format_option(
        add_command("probe", "Measure the cards and cache the result", commands::probe),
        invocation.options.output.format, "classad")
        ->add_flag("--include-cpu", invocation.options.speeds.include_cpu,
                   "Also measure OpenCL CPU devices");
    add_command("fix", "Correct time limits and estimates, restarting the client only if needed",
                commands::fix);
    add_command("undo", "Put back the values that fix changed", commands::undo);
    add_command("watch", "Stay running, learn run times, and fix at the best moment", watch::watch);
    add_command("history", "Show run times for each app and card", commands::history)
        ->add_option("--svg", invocation.options.svg_file, "Also draw them against the limit")
        ->type_name("FILE");
    add_command("doctor", "Say why tasks fail or never start, with the remedy", commands::doctor)
        ->add_flag("--apply", invocation.options.apply,
                   "Write the exclude_gpu rules that it proposes");
    add_move_options(*add_command("move", "Move unstarted tasks to another version of their app",
                                  commands::move),
                     invocation.options.move);
    add_command("config", "Check the settings, and show where each came from", nullptr);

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
    if (invocation.name.empty()) {
        reject(
            "a command is needed: status, probe, fix, undo, watch, history, doctor, move or "
            "config");
    }
    return invocation;
}

}  // namespace retime::cli
