// Reads the command line, and writes the help.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "command_table.hpp"
#include "retime/cli/settings.hpp"
#include "retime/model/text.hpp"

namespace retime::cli {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view see_the_commands = "`boinc-retime help` lists the commands";

std::string overview() {
    std::string text =
        "Keeps BOINC from aborting tasks on a computer whose GPUs differ in speed.\n\n"
        "Usage: boinc-retime COMMAND [OPTIONS]\n\nCommands:\n";
    for (const CommandRow& row : all_commands()) {
        text += fmt::format("  {:<10}{}\n", row.name, row.summary);
    }
    return text +
           "  help      Show a command's options and an example, as in `boinc-retime help fix`\n\n"
           "Options:\n"
           "  --help     Show this\n"
           "  --version  Show the version\n\n"
           "To begin, run `sudo boinc-retime setup`. The manual is `man boinc-retime`.\n";
}

const CommandRow* find_command(std::string_view name) {
    const auto row = std::ranges::find(all_commands(), name, &CommandRow::name);
    return row == all_commands().end() ? nullptr : &*row;
}

const CommandRow& command_named(const std::string& name) {
    if (const CommandRow* const row = find_command(name)) return *row;
    Words names{"help", "--version"};
    for (const CommandRow& row : all_commands()) names.emplace_back(row.name);
    throw Error(Failure::usage, fmt::format("there is no command '{}'", name),
                suggestion(name, names, std::string{see_the_commands}));
}

// One command's options, which it reads into an Invocation.
class CommandParser {
public:
    explicit CommandParser(const CommandRow& row)
        : row_(row), invocation_{.name = std::string{row.name}, .command = row.run} {
        app_.allow_extras();
        add_shared_options();
        app_.set_help_flag("-h,--help", "Show this");
        shared_count_ = std::ssize(app_.get_options());
        if (row.add_own_options != nullptr) row.add_own_options(app_, invocation_.options);
    }

    Invocation parse(Words arguments) {
        try {
            std::ranges::reverse(arguments);  // as CLI11 wants them
            app_.parse(arguments);
        } catch (const CLI::Success&) {
            return {.help = help()};
        } catch (const CLI::ParseError& error) {
            reject_extras();  // a slip in its name is why a required option would be missing
            throw Error(Failure::usage, error.what(), see_the_options());
        }
        reject_extras();
        return invocation_;
    }

    std::string help() const {
        std::vector<const CLI::Option*> options = app_.get_options();
        // The command's own come first.
        std::rotate(options.begin(), options.begin() + shared_count_, options.end());
        std::string text = fmt::format("{}.\n\nUsage: boinc-retime {} [OPTIONS]\n\nOptions:\n",
                                       row_.summary, row_.name);
        for (const CLI::Option* option : options) {
            if (option->get_group().empty()) continue;
            const std::string value = option->get_expected() > 0 ? option->get_type_name() : "";
            text +=
                fmt::format("  {:<26}{}{}\n", option->get_name() + ' ' + value,
                            option->get_description(), option->get_required() ? " (required)" : "");
        }
        if (contains(text, " TIME ")) {
            text += "\nA TIME is such as 90s, 10m, 2h or 1d. A number alone is seconds.\n";
        }
        return fmt::format("{}\nExample. {}:\n    sudo boinc-retime {}\n", text,
                           row_.example_purpose, row_.example);
    }

private:
    // An option without a group is still accepted, but is left out of the help.
    void list_if_it_matters(CLI::Option* option) const {
        const std::string names = fmt::format(" data-dir config json {} ", row_.affected_by);
        if (!contains(names, ' ' + option->get_lnames().front() + ' ')) option->group("");
    }

    void add_setting(const Setting& setting) {
        std::string help{setting.help};
        if (const std::string value = setting.default_text(); !value.empty()) {
            help += fmt::format(" (default {})", value);
        }
        CLI::Option* const option = setting.is_flag()
                                        ? app_.add_flag(setting.option(), std::as_const(help))
                                        : app_.add_option(setting.option(), std::as_const(help))
                                              ->type_name(std::string{setting.placeholder()})
                                              ->expected(1);
        option->take_all()->each([this, &setting](const std::string& text) {
            invocation_.settings.push_back(
                {&setting, text, report::SettingSource::option, setting.option()});
        });
        if (row_.name != "config") list_if_it_matters(option);  // config shows every setting
    }

    void add_shared_options() {
        commands::Options& options = invocation_.options;
        const auto add_flag = [&](const char* name, bool& flag, const char* help) {
            list_if_it_matters(app_.add_flag(name, flag, help));
        };
        add_flag("--dry-run", options.dry_run, "Show the plan; write, pause and stop nothing");
        add_flag("--force", options.restart.force, "Apply the plan even when nothing is at risk");
        for (const Setting& setting : all_settings()) {
            if (setting.scope != SettingScope::project) add_setting(setting);
        }
        const auto take_file = [this](const std::string& path) {
            if (path.empty()) throw CLI::ValidationError("--config cannot be empty");
            invocation_.config_file = path;
        };
        app_.add_option_function<std::string>(
                "--config", take_file,
                fmt::format("Read this instead of {}; /dev/null for none", usual_config_file))
            ->type_name("FILE")
            ->take_last();
        add_flag("--verbose", options.output.verbose, "Show every task and every value");
        add_flag("--quiet", options.output.quiet, "Print nothing on success");
        add_flag("--json", options.output.json, "Print one JSON document, on failure too");
        add_flag("--detailed-exit-code", options.output.detailed_exit_code,
                 "Exit 2 when something changed, or would");
    }

    std::string see_the_options() const {
        return fmt::format("`boinc-retime help {}` lists the options", row_.name);
    }

    void reject_extras() const {
        Words extras = app_.remaining();
        std::erase(extras, "--");
        if (extras.empty()) return;
        // What follows an = is not shown, as it could be a command with a password.
        const std::string word = extras.front().substr(0, extras.front().find('='));
        Words names;
        for (const CLI::Option* option : app_.get_options()) {
            names.push_back("--" + option->get_lnames().front());
        }
        const std::string message = fmt::format("{} has no option '{}'", row_.name, word);
        Words owners;
        for (const CommandRow& row : all_commands()) {
            if (CommandParser{row}.app_.get_option_no_throw(word) != nullptr) {
                owners.emplace_back(row.name);
            }
        }
        throw Error(Failure::usage, message,
                    owners.empty() ? suggestion(word, names, see_the_options())
                                   : fmt::format("{} is for {}", word, listed(owners)));
    }

    const CommandRow& row_;
    Invocation invocation_;
    CLI::App app_;
    std::ptrdiff_t shared_count_ = 0;
};

}  // namespace

Invocation parse(std::vector<std::string> arguments) {
    if (arguments.empty()) {
        throw Error(
            Failure::usage, "a command is needed",
            fmt::format("`sudo boinc-retime setup` protects this host; {}", see_the_commands));
    }
    const std::string first = arguments.front();
    arguments.erase(arguments.begin());
    if (first == "--version") return {.help = "boinc-retime " RETIME_VERSION "\n"};
    if (first == "help" || first == "--help" || first == "-h") {
        const bool is_about_one =
            !arguments.empty() && arguments[0] != "help" && !arguments[0].starts_with('-');
        return {.help =
                    is_about_one ? CommandParser{command_named(arguments[0])}.help() : overview()};
    }
    const auto later = std::ranges::find_if(arguments, find_command);
    if (first.starts_with('-') && later != arguments.end()) {
        throw Error(Failure::usage, "options come after the command",
                    fmt::format("begin with `boinc-retime {}`", *later));
    }
    return CommandParser{command_named(first)}.parse(std::move(arguments));
}

}  // namespace retime::cli
