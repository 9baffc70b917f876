// A client that the user's own --stop-command and --start-command look after.
#include <fmt/core.h>

#include "kinds.hpp"
#include "retime/client/discovery.hpp"

namespace retime::client {

std::optional<ServiceSpec> identify_commands(const ServiceCommands& commands) {
    if (commands.start.empty()) return std::nullopt;
    if (!commands.are_tied_to_the_folder && all_clients().size() > 1) {
        throw Error(Failure::unavailable,
                    "nothing was changed: several clients are running, and stop-command might stop "
                    "the wrong client",
                    "set data-dir in the same place as stop-command");
    }
    require_way_out_of_sandbox();
    return ServiceSpec{.kind = ServiceKind::commands};
}

ServiceCommand users_command(Verb verb, const ServiceCommands& commands) {
    const std::string& line = verb == Verb::stop ? commands.stop : commands.start;
    if (line.empty()) {
        throw Error(Failure::unavailable,
                    "it was stopped with --stop-command, and this run has no --start-command");
    }
    const os::Command command{.arguments = {"/bin/sh", "-c", line},
                              .environment = os::own_environment(),
                              .privileged = true};
    // Never by its text, which may hold a password.
    return {outside_sandbox(verb, command), fmt::format("--{}-command", to_string(verb))};
}

}  // namespace retime::client
