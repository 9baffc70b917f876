#include "retime/boinc/split_settings.hpp"

#include <fmt/core.h>

#include <cmath>

#include "retime/boinc/client_config.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "well_formed.hpp"

namespace retime::boinc {
namespace {

// These are stored forms.
constexpr std::string_view block_start = "<!-- from here: added by boinc-retime split -->";
constexpr std::string_view block_end = "<!-- up to here: boinc-retime join takes it out -->";
constexpr std::string_view made_by_us = "<!-- made by boinc-retime split -->";

constexpr std::array ignore_tags{"ignore_nvidia_dev", "ignore_ati_dev", "ignore_intel_dev"};

std::string_view line_end_of(std::string_view text) {
    return contains(text, "\r\n") ? "\r\n" : "\n";
}

// What a file gets if it has no place for the block.
std::string empty_element(std::string_view tag, std::string_view line_end) {
    return fmt::format("<{0}>{1}{2}</{0}>{2}", tag, made_by_us, line_end);
}

// Where the last such element's closing tag stands, or its line if it has that to itself.
std::optional<std::size_t> end_of_last(std::string_view text, std::string_view tag) {
    const std::string closing = fmt::format("/{}", tag);
    std::optional<std::size_t> end;
    for (Scanner scanner{text, Scanner::Stray::is_ignored}; scanner.next();) {
        if (scanner.at(closing)) end = scanner.token_start();
    }
    if (!end) return end;
    const std::size_t before = text.find_last_not_of(" \t", *end - 1);
    return before != std::string_view::npos && text[before] == '\n' ? before + 1 : *end;
}

// `path` leads from the root to the element that holds the block.
using ElementPath = std::vector<std::string_view>;

std::string without_block(std::string_view original, const ElementPath& path) {
    std::string text{original};
    const std::size_t start = text.find(block_start);
    const std::size_t end = text.find(block_end, start);
    if (end == std::string::npos) return text;
    const std::string_view line_end = line_end_of(original);
    std::size_t after = end + block_end.size();
    if (text.compare(after, line_end.size(), line_end) == 0) after += line_end.size();
    text.erase(start, after - start);
    for (const std::string_view tag : ElementPath(path.rbegin(), path.rend())) {
        const std::string element = empty_element(tag, line_end);
        if (const std::size_t at = text.find(element); at != std::string::npos) {
            text.erase(at, element.size());
        }
    }
    return text;
}

void require_readable(std::string_view text, std::string_view origin, std::string_view root) {
    Scanner scanner{text, Scanner::Stray::is_ignored};
    if (enter_root(scanner, text, root)) scanner.children([] { return false; });
    if (const auto problem = first_problem(scanner, text)) {
        throw Error(Failure::unavailable,
                    fmt::format("{}, line {}: {}", origin, problem->line, problem->cause),
                    "mend that line, then run this again; the file was not changed");
    }
}

std::string with_block(std::string_view original, std::string_view origin, const ElementPath& path,
                       const std::vector<std::string>& lines) {
    std::string text = without_block(original, path);
    if (lines.empty()) return text;
    require_readable(text, origin, path.front());
    const std::string_view line_end = line_end_of(original);
    std::size_t place = text.size();
    for (const std::string_view tag : path) {
        if (!end_of_last(text, tag)) text.insert(place, empty_element(tag, line_end));
        place = end_of_last(text, tag).value();
    }
    std::string block = fmt::format("{}{}", block_start, line_end);
    for (const std::string& line : lines) block += fmt::format("    {}{}", line, line_end);
    text.insert(place, fmt::format("{}{}{}", block, block_end, line_end));
    require_readable(text, origin, path.front());
    return text;
}

// `replacement` reads the current element if it is of interest, and gives its new text if any.
template <class Replacement>
std::string with_elements_replaced(std::string_view text, const Replacement& replacement) {
    std::string edited;
    std::size_t copied = 0;
    for (Scanner scanner{text, Scanner::Stray::is_ignored}; scanner.next();) {
        std::size_t start = scanner.token_start();
        const std::optional<std::string> element = replacement(scanner);
        if (!element) continue;
        if (element->empty()) start = text.find_last_not_of(" \t\r\n", start - 1) + 1;
        (edited += text.substr(copied, start - copied)) += *element;
        copied = scanner.token_end();
    }
    return edited += text.substr(copied);
}

std::string number_element(std::string_view tag, double value) {
    return fmt::format("<{0}>{1}</{0}>", tag, value);
}

}  // namespace

std::string with_split_options(std::string_view config, std::string_view origin,
                               const SplitOptions& options) {
    std::vector<std::string> lines{number_element("allow_multiple_clients", 1)};
    if (!options.device_name.empty()) {
        lines.push_back(fmt::format("<device_name>{}</device_name>", escaped(options.device_name)));
    }
    for (const CardId card : options.ignored) {
        lines.push_back(
            number_element(ignore_tags.at(static_cast<std::size_t>(card.vendor)), card.device_num));
    }
    std::string text = with_block(config, origin, {"cc_config", "options"}, lines);
    if (std::ranges::includes(parse_client_config(text).ignored, options.ignored)) return text;
    throw Error(Failure::unavailable,
                fmt::format("the client would not find new options in {}", origin),
                "put its <options> directly inside <cc_config>, then run this again");
}

std::string with_preferences(std::string_view overrides, std::string_view origin,
                             const PreferenceValues& values) {
    std::vector<std::string> lines;
    for (const auto& [tag, value] : values) lines.push_back(number_element(tag, value));
    return with_block(overrides, origin, {"global_preferences"}, lines);
}

// By version, since an <app> would also reset the user's max_concurrent, and need a cpu_usage.
std::string with_gpu_shares(std::string_view app_config, std::string_view origin,
                            const GpuShares& shares) {
    std::vector<std::string> lines;
    for (const auto& [version, share] : shares) {
        lines.push_back(fmt::format(
            "<app_version><app_name>{}</app_name><plan_class>{}</plan_class>{}</app_version>",
            escaped(version.app), escaped(version.plan_class), number_element("ngpus", share)));
    }
    return with_block(app_config, origin, {"app_config"}, lines);
}

std::string without_split_options(std::string_view config, const std::set<CardId>& ignored,
                                  bool keeps_multiple_clients) {
    if (contains(config, block_start)) return without_block(config, {"cc_config", "options"});
    return with_elements_replaced(config, [&](Scanner& scanner) -> std::optional<std::string> {
        if (bool is_set = false; scanner.read("allow_multiple_clients", is_set)) {
            if (is_set && !keeps_multiple_clients) return "";
        }
        for (const Vendor vendor : all_vendors) {
            int number = -1;
            if (scanner.read(ignore_tags.at(static_cast<std::size_t>(vendor)), number) &&
                ignored.contains({vendor, number})) {
                return "";
            }
        }
        return std::nullopt;
    });
}

std::string without_preferences(std::string_view overrides, const PreferenceValues& ours,
                                const PreferenceValues& before) {
    if (contains(overrides, block_start)) return without_block(overrides, {"global_preferences"});
    return with_elements_replaced(overrides, [&](Scanner& scanner) -> std::optional<std::string> {
        constexpr double rounding = 0.01;
        for (const auto& [tag, our_value] : ours) {
            double value = 0;
            if (scanner.read(tag, value) && std::abs(value - our_value) < rounding &&
                before.contains(tag) && std::abs(value - before.at(tag)) >= rounding) {
                return number_element(tag, before.at(tag));
            }
        }
        return std::nullopt;
    });
}

bool allows_multiple_clients(std::string_view config) {
    bool is_set = false;
    for (Scanner scanner{config, Scanner::Stray::is_ignored}; scanner.next();) {
        scanner.read("allow_multiple_clients", is_set);
    }
    return is_set;
}

PreferenceValues cpu_preferences_in(std::string_view preferences) {
    PreferenceValues values;
    for (Scanner scanner{preferences}; scanner.next();) {
        for (const char* tag :
             {"max_ncpus_pct", "niu_max_ncpus_pct", "suspend_cpu_usage", "niu_suspend_cpu_usage"}) {
            if (double value = 0; scanner.read(tag, value)) values[tag] = value;
        }
    }
    return values;
}

}  // namespace retime::boinc
