#include "monitors.hpp"

#include <algorithm>

#include "output.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"
#include "retime/report/clients.hpp"
#include "retime/report/monitoring.hpp"

namespace retime::cli {
namespace {

using commands::Format;

int deliver_to_nagios(std::span<const report::Report> reports) {
    const bool printed = write_to(stdout, report::to_nagios(reports, os::now()));
    return static_cast<int>(printed ? report::nagios_state(reports) : report::NagiosState::unknown);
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

}  // namespace retime::cli
