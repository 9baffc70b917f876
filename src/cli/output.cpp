#include "output.hpp"

#include <utility>

#include "monitors.hpp"
#include "retime/report/clients.hpp"

namespace retime::cli {
namespace {

constexpr int something_changed = 2;

bool print(const report::Report& report, const commands::Options& options) {
    if (options.output.json) return write_to(stdout, report::to_json(report));
    if (report.error) {
        return write_to(stderr, report::to_text(report) + report::error_text(*report.error));
    }
    return options.output.quiet || write_to(stdout, report::to_text(report));
}

bool print_all(std::span<const report::Report> reports, const commands::Options& options) {
    if (options.output.json) return write_to(stdout, report::clients_json(reports));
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

}  // namespace

bool write_to(std::FILE* stream, const std::string& text) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
           std::fflush(stream) == 0;
}

int deliver(std::span<const report::Report> reports, const commands::Options& options) {
    if (options.output.format != commands::Format::text) {
        return deliver_to_monitor(reports, options.output.format);
    }
    if (options.clients.all && reports.front().command != "config") {
        return exit_code(report::summary_of(reports), print_all(reports, options), options);
    }
    return exit_code(reports.front(), print(reports.front(), options), options);
}

}  // namespace retime::cli
