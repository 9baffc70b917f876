// What in cc_config.xml makes the client write outside an array, in its set_no_rsc_config.
#include <fmt/core.h>

#include "retime/boinc/client_config.hpp"
#include "retime/model/text.hpp"

namespace retime::boinc {
namespace {

constexpr int client_array_size = 64;

struct Crash {
    Span span;
    std::string cause;
};

std::optional<int> bad_number_in_exclusion(Scanner& scanner) {
    int device = -1;
    std::string app;
    scanner.descendants(
        [&] { return scanner.read("device_num", device) || scanner.read("app", app); });
    return app.empty() && device >= client_array_size ? std::optional{device} : std::nullopt;
}

std::optional<int> bad_number_in_coproc(Scanner& scanner) {
    int count = 0;
    std::string numbers;
    scanner.descendants(
        [&] { return scanner.read("count", count) || scanner.read("device_nums", numbers); });
    for (std::string_view rest = numbers; count > 0 && !(rest = trimmed(rest)).empty(); --count) {
        const int device = parse_number<int>(take_until(rest, ' ')).value_or(0);
        if (device < 0 || device >= client_array_size) return device;
    }
    return std::nullopt;
}

std::vector<Crash> crashes_in(std::string_view text) {
    std::vector<Crash> crashes;
    for (Scanner scanner{text}; scanner.next();) {
        const bool is_exclusion = scanner.at("exclude_gpu");
        if (!is_exclusion && !scanner.at("coproc")) continue;
        const std::size_t start = scanner.token_start();
        const auto device =
            is_exclusion ? bad_number_in_exclusion(scanner) : bad_number_in_coproc(scanner);
        if (!device) continue;
        crashes.push_back(
            {{start, scanner.token_end() - start},
             fmt::format("<{}> names device {}, and a number outside 0 to {} can crash the client",
                         is_exclusion ? "exclude_gpu" : "coproc", *device, client_array_size - 1)});
    }
    return crashes;
}

}  // namespace

std::optional<ParseError> first_crash_in(std::string_view text) {
    const std::vector<Crash> crashes = crashes_in(text);
    if (crashes.empty()) return std::nullopt;
    return ParseError{line_at(text, crashes.front().span.offset), crashes.front().cause};
}

std::string without_crashes(std::string_view text) {
    std::string rest{text};
    for (const Crash& crash : crashes_in(text)) {
        rest.replace(crash.span.offset, crash.span.length, crash.span.length, ' ');
    }
    return rest;
}

}  // namespace retime::boinc
