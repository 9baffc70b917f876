// A client that no service looks after, and that we start again ourselves just as it ran.
#include <fmt/core.h>

#include <algorithm>

#include "kinds.hpp"
#include "retime/boinc/names.hpp"

namespace retime::client {
namespace {

constexpr const char* container_remedy =
    "say how to stop and start the container, as in --stop-command 'docker stop --time 90 boinc' "
    "--start-command 'docker start boinc'; or put both in /etc/boinc-retime.conf";

// A client that we start ourselves gets our limits, and our service's fate.
void require_harmless_surroundings(const os::Process& client) {
    if (const auto unit = unit_that_kills_what_we_start()) {
        refuse_restart_from_here(
            fmt::format("it was started by hand, and systemd would kill it when {} ends", *unit),
            "set KillMode=process in that unit, or run the client as a service");
    }
    if (os::Process::self().is_more_confined_than(client)) {
        refuse_restart_from_here(
            "it was started by hand, and would inherit the sandbox that this run is in",
            "run this outside the sandbox, or run the client as a service");
    }
}

}  // namespace

std::vector<std::string> replayable(const std::vector<std::string>& arguments,
                                    const os::Path& data_dir) {
    constexpr std::pair<std::string_view, std::size_t> once[] = {{"attach_project", 2},
                                                                 {"detach_project", 1},
                                                                 {"reset_project", 1},
                                                                 {"update_prefs", 1},
                                                                 {"run_cpu_benchmarks", 0}};
    std::vector<std::string> kept;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const auto* action = std::ranges::find_if(
            once, [&](const auto& flag) { return boinc::is_flag(arguments[i], flag.first); });
        if (action != std::end(once)) {
            i += action->second;
        } else {
            const bool is_relative_dir =
                i > 0 && boinc::is_flag(arguments[i - 1], "dir") && !arguments[i].starts_with('/');
            kept.push_back(is_relative_dir ? data_dir.native() : arguments[i]);
        }
    }
    return kept;
}

ServiceSpec identify_by_hand(const os::Process& client, const os::Path& data_dir) {
    if (client.is_first_in_its_namespace()) {
        refuse_restart("it is process 1, so its container would end with it", container_remedy);
    }
    const bool by_systemd = needs_systemd_run();
    const os::Process starter = by_systemd ? os::Process::find(1).value() : os::Process::self();
    if (!std::ranges::all_of(std::array{"pid", "mnt", "net"},
                             [&](auto kind) { return client.shares_namespace(kind, starter); }) ||
        !client.shares_our_root()) {
        refuse_restart("it runs in a container or a sandbox", container_remedy);
    }
    if (const auto parent = os::Process::find(client.parent())) {
        for (const std::string_view supervisor :
             {"supervisord", "runsv", "s6-supervise", "supervise-daemo"}) {
            if (parent->name() == supervisor)
                refuse_restart(fmt::format("{} is in charge of it", supervisor));
        }
    }
    const auto user = client.credentials();
    auto launch = client.launch();
    if (!user || !launch || user->user != os::acting_credentials().user) {
        refuse_restart(
            "it does not run as the owner of its data folder",
            "stop the client yourself and run this again, or give the folder to the client's user");
    }
    if (const auto program = os::status_of(launch->program);
        !program || (program->permissions & 0111) == 0) {
        refuse_restart(fmt::format("its program, {}, has gone", launch->program),
                       "install the client again");
    }
    if (by_systemd) {
        require_way_out_of_sandbox();
    } else {
        require_harmless_surroundings(client);
    }
    launch->arguments = replayable(launch->arguments, data_dir);
    return {ServiceKind::none, {}, std::move(*launch)};
}

}  // namespace retime::client
