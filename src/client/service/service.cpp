#include "retime/client/service.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "retime/client/discovery.hpp"
#include "retime/model/error.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/errand.hpp"
#include "systemd.hpp"

namespace retime::client {
namespace {

// The client gives its apps 65 s, and systemd gives the client 90.
constexpr Seconds longest_stop{120};
constexpr Seconds longest_start{120};

// How long after its supervisor has reported success a client may take to appear.
constexpr Seconds longest_appearance{15};

constexpr std::string_view stop_marker_dir = "/var/lib/boinc-retime";

[[noreturn]] void throw_failed(const os::Command& command, const os::Outcome& outcome,
                               std::string_view verb) {
    // The user's own command may hold a password.
    const bool is_users = command.arguments.front() == "/bin/sh";
    const auto name = is_users ? fmt::format("--{}-command", verb)
                               : fmt::format("{}", fmt::join(command.arguments, " "));
    throw Error(Failure::unavailable, fmt::format("{} {}", name, outcome.explanation()));
}

// systemctl starts nothing itself. A script or a user's command may.
os::Command unconfined(ServiceKind kind, const os::Command& command,
                       std::optional<Seconds> limit = {}) {
    const bool is_unit = kind == ServiceKind::system_unit || kind == ServiceKind::user_unit;
    return !is_unit && needs_errands() ? os::as_errand(command, limit) : command;
}

void relaunch(const LaunchSpec& launch, const os::Path& folder, const os::Credentials& user) {
    if (!needs_errands()) return os::launch_detached(launch, folder, user);
    const os::Outcome outcome = os::run(os::as_errand(launch, folder, user), longest_start);
    if (!outcome.succeeded) {
        throw Error(Failure::unavailable, "systemd-run " + outcome.explanation());
    }
}

}  // namespace

Service::Service(ServiceSpec service, os::Path folder, ServiceCommands commands)
    : spec_(std::move(service)), folder_(std::move(folder)), commands_(std::move(commands)) {}

bool Service::needs_stop_marker() const {
    return os::has_set_root_aside() && spec_.kind != ServiceKind::none &&
           spec_.kind != ServiceKind::user_unit;
}

os::Path Service::stop_marker_path() const {
    // Not the device number, which can change at a reboot.
    return fmt::format("{}/stopped-{}-{}", stop_marker_dir, os::acting_credentials().user,
                       os::status_of_existing(folder_).inode);
}

std::string Service::stop_marker_text() const {
    return fmt::format("{} {} {}\n", static_cast<int>(spec_.kind), spec_.unit, folder_.native());
}

void Service::write_stop_marker() const {
    if (!needs_stop_marker()) return;
    const os::Path path = stop_marker_path();
    const os::AsRoot root;
    os::make_folder(stop_marker_dir);
    os::Replacement{path, stop_marker_text(), {0, 0, 0600}}.commit();
}

void Service::remove_stop_marker() const {
    if (!needs_stop_marker()) return;
    const os::Path path = stop_marker_path();
    const os::AsRoot root;
    if (os::name_exists(path)) os::remove_file(path);
}

void Service::require_stop_marker() const {
    if (!needs_stop_marker()) return;
    const os::Path path = stop_marker_path();
    const os::AsRoot root;
    const auto marker = os::read_file(path, os::mebibyte);
    if (marker && marker->text == stop_marker_text()) return;
    throw Error(Failure::permission,
                "the journal asks root to start a client that root did not stop");
}

os::Command Service::command_to(std::string_view verb) const {
    switch (spec_.kind) {
        case ServiceKind::commands: {
            const std::string& line = verb == "stop" ? commands_.stop : commands_.start;
            if (line.empty()) {
                throw Error(
                    Failure::unavailable,
                    "it was stopped with --stop-command, and this run has no --start-command");
            }
            return {{"/bin/sh", "-c", line}, os::own_environment(), true};
        }
        case ServiceKind::init_script:
            // Without the last, the script would hand the job to a unit that is not in charge.
            return {{init_script, std::string{verb}},
                    {std::string{system_path}, "SYSTEMCTL_SKIP_REDIRECT=1"},
                    true};
        default: return systemctl(spec_.kind == ServiceKind::user_unit, verb, spec_.unit);
    }
}

void Service::stop(const os::Process& client, Rpc& rpc) {
    if (spec_.kind == ServiceKind::none) {
        user_ = client.credentials();
        rpc.quit();
    } else {
        const os::Command command = command_to("stop");
        const os::Outcome outcome =
            os::run(unconfined(spec_.kind, command, longest_stop), longest_stop);
        if (!outcome.succeeded && client.is_alive()) throw_failed(command, outcome, "stop");
    }
    wait_for_exit(client);
}

void Service::start() {
    const auto has_appeared = [&] { return find_client(folder_).has_value(); };
    if (spec_.kind == ServiceKind::none) {
        relaunch(spec_.launch, folder_, user_.value_or(os::acting_credentials()));
    } else {
        require_stop_marker();
        const os::Command command = command_to("start");
        os::Child child{unconfined(spec_.kind, command)};
        // A user's command may stay in the foreground for as long as the client runs.
        const bool may_stay = spec_.kind == ServiceKind::commands;
        os::wait_until([&] { return child.has_ended() || (may_stay && has_appeared()); },
                       longest_start);
        if (has_appeared()) return;
        if (const os::Outcome outcome = child.finish({}); !outcome.succeeded) {
            throw_failed(command, outcome, "start");
        }
    }
    if (!os::wait_until(has_appeared, longest_appearance)) {
        throw Error(Failure::unavailable, "it was started, but did not stay up");
    }
}

void wait_for_exit(const os::Process& client) {
    if (os::wait_until([&] { return !client.is_alive(); }, longest_stop)) return;
    throw Error(Failure::unavailable,
                fmt::format("the client (process {}) has not stopped after {:.0f} s",
                            client.id().pid, longest_stop.count()));
}

}  // namespace retime::client
