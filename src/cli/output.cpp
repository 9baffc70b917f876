#include "output.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/report/monitoring.hpp"

namespace retime::cli {
namespace {

using commands::Format;

constexpr int something_changed = 2;

// Colour is for a person at a terminal who has not turned it off.
bool write_text(std::FILE* stream, const std::string& text) {
    const auto variable = [](const char* name) {
        const char* const value = std::getenv(name);
        return std::string_view{value == nullptr ? "" : value};
    };
    const bool has_colour = ::isatty(::fileno(stream)) != 0 && variable("NO_COLOR").empty() &&
                            variable("TERM") != "dumb";
    return write_to(stream, has_colour ? report::coloured(text) : text);
}

bool print(const report::Report& report, const commands::Options& options) {
    if (options.output.json) return write_to(stdout, report::to_json(report));
    if (report.error) {
        return write_text(stderr, report::to_text(report) + report::error_text(*report.error));
    }
    return options.output.quiet || write_text(stdout, report::to_text(report));
}

bool print_all(std::span<const report::Report> reports, const commands::Options& options) {
    if (options.output.json) return write_to(stdout, report::clients_json(reports));
    if (const auto host = report::as_one_host(reports)) return print(*host, options);
    bool printed = true;
    bool is_first = true;
    for (const report::Report& report : reports) {
        if (report.error || (!options.output.quiet && report.command != "watch")) {
            const std::string gap = std::exchange(is_first, false) ? "" : "\n";
            write_to(report.error ? stderr : stdout, gap + report::client_heading(report));
        }
        printed = print(report, options) && printed;
    }
    return printed;
}

int exit_code(const report::Report& report, bool printed, const commands::Options& options) {
    if (report.error) return static_cast<int>(report.error->failure());
    if (!printed) return static_cast<int>(Failure::io);
    return options.output.detailed_exit_code && (report.changed || report.would_change())
               ? something_changed
               : 0;
}

int deliver_to_nagios(std::span<const report::Report> reports) {
    const bool printed = write_to(stdout, report::to_nagios(reports, os::now()));
    return static_cast<int>(printed ? report::nagios_state(reports) : report::NagiosState::unknown);
}

// A monitor must get an answer in its own format, whatever went wrong.
int deliver_to_monitor(std::span<const report::Report> reports, Format format) {
    if (format == Format::nagios) return deliver_to_nagios(reports);
    const bool printed =
        write_to(stdout, format == Format::classad ? report::to_classad(reports)
                                                   : report::to_prometheus(reports));
    for (const report::Report& report : reports) {
        if (report.error) write_to(stderr, report::error_text(*report.error));
    }
    if (const auto worst = report::summary_of(reports).error) {
        return static_cast<int>(worst->failure());
    }
    return printed ? 0 : static_cast<int>(Failure::io);
}

}  // namespace

std::optional<Format> format_named(std::string_view name) {
    if (name == "prometheus") return Format::prometheus;
    if (name == "nagios") return Format::nagios;
    if (name == "classad") return Format::classad;
    return std::nullopt;
}

Format format_asked_for(const std::vector<std::string>& arguments) {
    Format format = Format::text;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        std::string_view value = arguments[i];
        if (take_until(value, '=') != "--format") continue;
        if (value.empty() && i + 1 < arguments.size()) value = arguments[i + 1];
        format = format_named(value).value_or(format);
        // Nagios could not read the exit code of any other.
        if (format == Format::nagios) return format;
    }
    return std::ranges::count(arguments, "--json") > 0 ? Format::text : format;
}

bool write_to(std::FILE* stream, const std::string& text) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
           std::fflush(stream) == 0;
}

int deliver(std::span<const report::Report> reports, const commands::Options& options) {
    if (options.output.format != Format::text) {
        return deliver_to_monitor(reports, options.output.format);
    }
    if ((options.clients.all || reports.size() > 1) && reports.front().command != "config") {
        return exit_code(report::summary_of(reports), print_all(reports, options), options);
    }
    return exit_code(reports.front(), print(reports.front(), options), options);
}

}  // namespace retime::cli
