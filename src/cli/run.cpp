#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "configuration.hpp"
#include "monitors.hpp"
#include "output.hpp"
#include "parse.hpp"
#include "retime/cli/cli.hpp"
#include "retime/os/child.hpp"
#include "retime/os/clock.hpp"

namespace retime::cli {
namespace {

// Otherwise a file that we open could get one of these numbers, and our output with it.
void occupy_standard_streams() {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
        if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
    }
}

// A file that is being drafted need not have its owner and mode yet.
void show_configuration(const Configuration& configuration, report::Report& report) {
    report.settings = configuration.listing;
    if (const auto& distrust = configuration.distrust) {
        report.findings.push_back(
            {FindingCode::config_unsafe, Severity::warning, distrust->what(),
             "every other command refuses it until you " + distrust->remedy()});
    }
}

}  // namespace

int run(const std::vector<std::string>& arguments) {
    occupy_standard_streams();
    os::catch_interruptions();
    report::Report report;
    // A script that asks for JSON gets it even when the rest of its command line is wrong.
    commands::Options options{.json = std::ranges::count(arguments, "--json") > 0};
    options.format = format_asked_for(arguments);
    std::optional<int> exit_code;  // of a run that has printed its own output
    const auto failure = failure_of([&] {
        const Invocation invocation = parse(arguments);
        if (invocation.name.empty()) {
            exit_code = write_to(stdout, invocation.help) ? 0 : static_cast<int>(Failure::io);
            return;
        }
        options = invocation.options;
        report.command = invocation.name;
        report.dry_run = options.dry_run;
        const Configuration configuration =
            configure(options, invocation.settings, invocation.config_file, os::own_environment());
        options = configuration.options;
        if (!invocation.command) {
            show_configuration(configuration, report);
        } else if (configuration.distrust) {
            throw Error{*configuration.distrust};
        } else if (options.all) {
            exit_code =
                deliver(commands::for_every_client(invocation.command, options, report), options);
        } else {
            invocation.command(options, report);
        }
    });
    if (failure) report.error = failure;
    return exit_code ? *exit_code : deliver({&report, 1}, options);
}

}  // namespace retime::cli
