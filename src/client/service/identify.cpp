// Works out who started a client, and whether we could start it again.
#include <fmt/core.h>

#include <algorithm>

#include "retime/boinc/names.hpp"
#include "retime/client/discovery.hpp"
#include "retime/client/service.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/os/errand.hpp"
#include "systemd.hpp"

namespace retime::client {
namespace {

[[noreturn]] void refuse(
    std::string_view why,
    std::string remedy =
        "give --stop-command and --start-command, or stop the client yourself and run this again") {
    throw Error(Failure::unavailable, fmt::format("the client could not be started again: {}", why),
                std::move(remedy));
}

void require_root(std::string_view supervisor) {
    if (os::started_as_root()) return;
    throw Error(Failure::permission, fmt::format("only root can stop and start {}", supervisor),
                "run as root, or give --stop-command and --start-command");
}

// Cron, a terminal or a desktop can be the service around a client without being its supervisor.
bool supervises(const Unit& unit, const os::Process& client) {
    const auto main = parse_number<int>(unit["MainPID"]);
    const std::string name = lower_case(unit.name.substr(0, unit.name.find('@')));
    if (main == client.id().pid || (contains(name, "boinc") && !contains(name, "retime"))) {
        return true;
    }
    if (main == client.parent() && main != 0) {
        refuse(fmt::format("it is a child of {}, which may do other work too", unit.name));
    }
    return false;
}

ServiceSpec by_unit(const Unit& unit, const os::Process& client) {
    if (!unit.of_user) require_root(unit.name);
    if (unit["Transient"] == "yes") {
        refuse(fmt::format("{} is transient, and would vanish", unit.name));
    }
    if (unit["LoadState"] != "loaded" || unit["CanStart"] != "yes") {
        refuse(fmt::format("systemd would not start {}", unit.name));
    }
    const std::string group = client.control_group();
    if (os::Process::self().control_group() == group) {
        refuse(fmt::format("stopping {} would stop this run too", unit.name));
    }
    for (const os::Process& other : all_clients()) {
        if (other.id() != client.id() && other.control_group() == group) {
            refuse(fmt::format("{} runs other clients too", unit.name));
        }
    }
    return {unit.of_user ? ServiceKind::user_unit : ServiceKind::system_unit, unit.name, {}};
}

bool started_by_init_script(const os::Process& client) {
    const auto pid_file = os::read_tail("/var/run/boinc.pid", 64);
    return pid_file && parse_number<int>(trimmed(pid_file->text)) == client.id().pid &&
           os::name_exists(init_script);
}

// Better to learn now than with the client stopped.
void require_working_errands() {
    const os::Outcome trial = os::run(os::as_errand({{"/bin/sh", "-c", ":"}}), Seconds{30});
    if (trial.succeeded) return;
    refuse(fmt::format("only systemd can start it outside this service, and systemd-run {}",
                       trial.explanation()),
           "check that D-Bus is running, or run this from cron");
}

// A client that we start ourselves gets our limits, and our service's fate.
void require_harmless_surroundings(const os::Process& client) {
    const os::Process self = os::Process::self();
    if (const auto own = service_of(self); own && kills_what_we_start(*own)) {
        refuse(fmt::format("it was started by hand, and systemd would kill it when {} ends",
                           own->name),
               "set KillMode=process in that unit, or run the client as a service");
    }
    if (self.is_more_confined_than(client)) {
        refuse("it was started by hand, and would inherit the sandbox that this run is in",
               "run this outside the sandbox, or run the client as a service");
    }
}

// Drops what was meant to happen once, and pins a relative --dir.
std::vector<std::string> replayable(const std::vector<std::string>& arguments,
                                    const os::Path& folder) {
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
            const bool is_relative_folder =
                i > 0 && boinc::is_flag(arguments[i - 1], "dir") && !arguments[i].starts_with('/');
            kept.push_back(is_relative_folder ? folder.native() : arguments[i]);
        }
    }
    return kept;
}

ServiceSpec by_ourselves(const os::Process& client, const os::Path& folder) {
    if (client.is_first_in_its_namespace()) {
        refuse("it is process 1, so its container would end with it");
    }
    const bool by_errand = needs_errands();
    const os::Process starter = by_errand ? os::Process::find(1).value() : os::Process::self();
    if (!std::ranges::all_of(std::array{"pid", "mnt", "net"},
                             [&](auto kind) { return client.shares_namespace(kind, starter); }) ||
        !client.shares_our_root()) {
        refuse("it runs in a container or a sandbox");
    }
    if (const auto parent = os::Process::find(client.parent())) {
        for (const std::string_view keeper :
             {"supervisord", "runsv", "s6-supervise", "supervise-daemo"}) {
            if (parent->name() == keeper) refuse(fmt::format("{} is in charge of it", keeper));
        }
    }
    const auto user = client.credentials();
    auto launch = client.launch();
    if (!user || !launch || user->user != os::acting_credentials().user) {
        refuse(
            "it does not run as the owner of its data folder",
            "stop the client yourself and run this again, or give the folder to the client's user");
    }
    if (const auto program = os::status_of(launch->program);
        !program || (program->permissions & 0111) == 0) {
        refuse(fmt::format("its program, {}, has gone", launch->program),
               "install the client again");
    }
    if (by_errand) {
        require_working_errands();
    } else {
        require_harmless_surroundings(client);
    }
    launch->arguments = replayable(launch->arguments, folder);
    return {ServiceKind::none, {}, std::move(*launch)};
}

}  // namespace

ServiceSpec identify_service(const os::Process& client, const os::Path& folder,
                             const ServiceCommands& commands) {
    if (!commands.start.empty()) {
        if (!commands.are_tied_to_the_folder && all_clients().size() > 1) {
            throw Error(Failure::unavailable,
                        "several clients are running, and stop-command might stop the wrong one",
                        "set data-dir in the same place as stop-command");
        }
        if (needs_errands()) require_working_errands();
        return {.kind = ServiceKind::commands};
    }
    if (boinc::has_flag(client.arguments(), "launched_by_manager")) {
        refuse(
            "the BOINC Manager launched it, and would start another mid-edit",
            "exit the Manager, letting it stop the client; run this again; then start the Manager");
    }
    if (const auto unit = service_of(client); unit && supervises(*unit, client)) {
        return by_unit(*unit, client);
    }
    if (started_by_init_script(client)) {
        require_root(init_script);
        if (needs_errands()) require_working_errands();
        return {.kind = ServiceKind::init_script};
    }
    return by_ourselves(client, folder);
}

}  // namespace retime::client
