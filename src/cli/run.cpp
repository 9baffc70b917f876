#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "retime/cli/cli.hpp"
#include "retime/os/clock.hpp"

namespace retime::cli {
namespace {

constexpr int something_changed = 2;

// Otherwise a file that we open could get one of these numbers, and our output with it.
void occupy_standard_streams() {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
        if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
    }
}

bool write_to(std::FILE* stream, const std::string& text) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
           std::fflush(stream) == 0;
}

bool print(const report::Report& report, const commands::Options& options) {
    if (options.json) return write_to(stdout, report::to_json(report));
    if (report.error) {
        return write_to(stderr, report::to_text(report) + report::error_text(*report.error));
    }
    return options.quiet || write_to(stdout, report::to_text(report));
}

}  // namespace

int run(const std::vector<std::string>& arguments) {
    occupy_standard_streams();
    os::catch_interruptions();
    report::Report report;
    // A script that asks for JSON gets it even when the rest of its command line is wrong.
    commands::Options options{.json = std::ranges::count(arguments, "--json") > 0};
    try {
        const Invocation invocation = parse(arguments);
        if (!invocation.command) {
            return write_to(stdout, invocation.help) ? 0 : static_cast<int>(Failure::io);
        }
        options = invocation.options;
        report.command = invocation.name;
        report.dry_run = options.dry_run;
        invocation.command(options, report);
    } catch (const Error& error) {
        report.error = error;
    } catch (const std::exception& error) {
        report.error = Error(Failure::bug, std::string{"internal error: "} + error.what(),
                             "please report this");
    }

    const bool printed = print(report, options);
    if (report.error) return static_cast<int>(report.error->failure());
    if (!printed) return static_cast<int>(Failure::io);
    return options.detailed_exit_code && (report.changed || report.would_change())
               ? something_changed
               : 0;
}

}  // namespace retime::cli
