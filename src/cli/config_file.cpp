#include "config_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "retime/model/text.hpp"
#include "retime/model/url.hpp"
#include "retime/os/identity.hpp"

namespace retime::cli {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::size_t most_sections = 1000;

// A line ends as on Unix, Windows or an old Mac.
std::string_view take_line(std::string_view& rest) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
    return line;
}

// As in the shell, a comment starts where a word would.
std::string_view without_comment(std::string_view text) {
    return trimmed(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
}

bool is_quoted(std::string_view value) {
    return (value.starts_with('"') || value.starts_with('\'')) &&
           without_comment(value).size() == value.find(value.front(), 1) + 1;
}

// What pasting from a web page leaves. In a command, it would show only once the client is stopped.
bool has_typographic_marks(std::string_view value) {
    constexpr std::string_view marks[] = {"\u00a0", "\u200b", "\u2013", "\u2014", "\u2018",
                                          "\u2019", "\u201c", "\u201d", "\ufeff"};
    return std::ranges::any_of(marks, [&](std::string_view mark) { return contains(value, mark); });
}

class Parser {
public:
    explicit Parser(const os::Path& path) : path_(path) {}

    ConfigFile parse(std::string_view text) {
        if (text.find('\0') != std::string_view::npos) {
            throw Error(Failure::configuration,
                        fmt::format("{} is saved as UTF-16, or is not text", path_.native()),
                        "save it as UTF-8");
        }
        while (!text.empty()) {
            ++line_;
            if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
            const std::string_view line = trimmed(take_line(text));
            if (line.empty() || line.starts_with('#')) continue;
            if (has_typographic_marks(without_comment(line))) {
                reject("there is a curly quote, a long dash or a special space here",
                       "type the line again, in plain characters");
            }
            if (line.starts_with('[')) {
                open_section(without_comment(line));
            } else {
                assign(line);
            }
        }
        return std::move(file_);
    }

private:
    std::string here() const { return fmt::format("{}, line {}", path_.native(), line_); }

    [[noreturn]] void reject(std::string_view complaint, std::string remedy) const {
        throw Error(Failure::configuration, fmt::format("{}: {}", here(), complaint),
                    std::move(remedy));
    }

    void claim(const std::string& name, std::string_view what) {
        const auto [first, is_new] = first_lines_.try_emplace({file_.projects.size(), name}, line_);
        if (is_new) return;
        reject(fmt::format("{} was already set on line {}", what, first->second),
               "keep one of them");
    }

    void open_section(std::string_view line) {
        constexpr std::string_view word = "project";
        const std::string_view inside = trimmed(line.substr(1, line.size() - 2));
        const std::string_view rest = inside.substr(std::min(word.size(), inside.size()));
        const std::string_view url = trimmed(rest);
        if (!line.ends_with(']') || !lower_case(inside).starts_with(word) || url == rest ||
            url.find_first_of("\"<>") != std::string_view::npos || url.starts_with('\'') ||
            project_key(url).empty()) {
            reject("a section must be headed [project NAME] or [project URL]",
                   "write either without quotes; the settings for all projects need no heading");
        }
        const auto [first, is_new] = section_lines_.try_emplace(project_key(url), line_);
        if (!is_new) {
            reject(fmt::format("this project already has a section, on line {}", first->second),
                   "join the two");
        }
        if (file_.projects.size() == most_sections) {
            reject(fmt::format("there are more than the limit of {} sections", most_sections),
                   "remove some");
        }
        file_.projects.push_back({std::string{url}});
    }

    const Setting& setting_named(std::string_view key) const {
        const Setting* const setting = find_setting(key);
        if (setting == nullptr) {
            std::vector<std::string> keys;
            for (const Setting& known : all_settings()) keys.emplace_back(known.key);
            reject(fmt::format("unknown key '{}'", key),
                   suggestion(key, keys, "`man boinc-retime.conf` lists the keys"));
        }
        if (setting->scope == SettingScope::host && !file_.projects.empty()) {
            reject(fmt::format("{} cannot be set for one project", key),
                   "move it above the first [project ...] line");
        }
        if (setting->scope == SettingScope::project && file_.projects.empty()) {
            reject(fmt::format("{} is for one project", key),
                   "put it under a line such as [project Einstein@Home]");
        }
        return *setting;
    }

    void assign(std::string_view line) {
        // The line is not shown: if this is the wrong file, it could be a password.
        if (!contains(line, "=")) {
            reject("this is not `key = value`",
                   "a comment starts with #, and a value has one line");
        }
        const Setting& setting = setting_named(trimmed(take_until(line, '=')));
        // The shell knows better than we do where a command's comment starts.
        std::string_view value = without_comment(line);
        if (setting.is_command() && !value.empty() && !value.starts_with('#')) {
            value = trimmed(line);
        }
        const Assignment assignment{&setting, std::string{value.starts_with('#') ? "" : value},
                                    report::SettingSource::file, here()};
        if (is_quoted(value)) {
            assignment.reject("has its whole value in quotes", "write it without them");
        }
        if (!setting.is_speed()) {
            claim(std::string{setting.key}, setting.key);
        } else if (const auto card = parse_card_id(trimmed(take_until(value, '=')))) {
            claim(to_string(*card), "the speed of " + to_string(*card));
        }
        (file_.projects.empty() ? file_.settings : file_.projects.back().settings)
            .push_back(assignment);
    }

    const os::Path& path_;
    std::size_t line_ = 0;
    ConfigFile file_;
    std::map<std::pair<std::size_t, std::string>, std::size_t> first_lines_;  // in each section
    std::map<std::string, std::size_t> section_lines_;
};

std::optional<Error> why_unsafe(const os::File& file, const Assignments& settings) {
    const auto program = std::ranges::find_if(
        settings, [](const Assignment& line) { return line.setting->names_a_program; });
    const os::FileStatus& status = file.status;
    const bool is_ours = status.owner == 0 || status.owner == os::acting_credentials().user;
    if (program == settings.end() || (is_ours && !status.others_may_write())) {
        return std::nullopt;
    }
    return Error(
        Failure::configuration,
        fmt::format("{}: {} names a program to run, but {}", program->origin, program->setting->key,
                    is_ours ? "others may write to the file" : "the file belongs to another user"),
        is_ours ? "run `sudo chmod go-w` on it" : "run `sudo chown root` on it");
}

std::optional<os::File> read_whole(const os::Path& path) {
    try {
        auto file = os::read_file(path, os::mebibyte);
        if (!file && os::name_exists(path)) {
            throw Error(Failure::configuration, path.native() + " is a link that leads nowhere");
        }
        return file;
    } catch (const Error& error) {
        throw Error(Failure::configuration, error.what(),
                    "mend that, or choose another file with --config; /dev/null stands for none");
    }
}

}  // namespace

std::optional<ConfigFile> read_config_file(const os::Path& path) {
    if (path == "/dev/null") return ConfigFile{};
    const auto file = read_whole(path);
    if (!file) return std::nullopt;
    ConfigFile parsed = Parser{path}.parse(file->text);
    parsed.unsafe_reason = why_unsafe(*file, parsed.settings);
    return parsed;
}

}  // namespace retime::cli
