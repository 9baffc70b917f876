#include "output.hpp"

#include "monitors.hpp"

namespace retime::cli {
namespace {

constexpr int something_changed = 2;

bool print(const report::Report& report, const commands::Options& options) {
    if (options.json) return write_to(stdout, report::to_json(report));
    if (report.error) {
        return write_to(stderr, report::to_text(report) + report::error_text(*report.error));
    }
    return options.quiet || write_to(stdout, report::to_text(report));
}

}  // namespace

bool write_to(std::FILE* stream, const std::string& text) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
           std::fflush(stream) == 0;
}

int deliver(std::span<const report::Report> reports, const commands::Options& options) {
    if (options.format != commands::Format::text) {
        return deliver_to_monitor(reports, options.format);
    }
    const report::Report& report = reports.front();
    const bool printed = print(report, options);
    if (report.error) return static_cast<int>(report.error->failure());
    if (!printed) return static_cast<int>(Failure::io);
    return options.detailed_exit_code && (report.changed || report.would_change())
               ? something_changed
               : 0;
}

}  // namespace retime::cli
