// The kinds of service, a file each. An `identify` gives nothing for a client of another kind, and
// throws if the client is of its kind but could not be brought back.
#pragma once

#include "retime/os/child.hpp"
#include "service.hpp"

namespace retime::client {

// The client gives its apps 65 s, and systemd gives the client 90.
inline constexpr Seconds longest_stop{120};
inline constexpr Seconds longest_start{120};

inline constexpr std::string_view system_path =
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

[[noreturn]] void refuse_restart(
    std::string_view why,
    const std::string& remedy =
        "run BOINC as a service (`sudo systemctl enable --now boinc-client`), or say how to "
        "restart it with --stop-command and --start-command. Or stop BOINC yourself, and run `sudo "
        "boinc-retime fix`");
[[noreturn]] void refuse_restart_from_here(std::string_view why, const std::string& remedy);
void require_root_for(std::string_view service);

// A command that stops or starts the client, and what a message calls it.
struct ServiceCommand {
    os::Command command;
    std::string name;
};

enum class Verb { stop, start };

constexpr std::string_view to_string(Verb verb) {
    return verb == Verb::stop ? "stop" : "start";
}

// systemd.cpp
std::optional<ServiceSpec> identify_unit(const os::Process& client);
ServiceCommand unit_command(Verb verb, const ServiceSpec& unit);

// For a system unit of our own package. The verb is systemctl's.
bool is_unit_installed(const std::string& unit);
void change_unit(std::string_view verb, const std::string& unit);

// Our own service, if it ends with this run and takes along everything that the run started.
std::optional<std::string> unit_that_kills_what_we_start();

// Whether we are root in a service that would kill or confine a client of our starting.
bool needs_systemd_run();

// init_script.cpp
std::optional<ServiceSpec> identify_init_script(const os::Process& client);
ServiceCommand init_script_command(Verb verb);

// commands.cpp
std::optional<ServiceSpec> identify_commands(const ServiceCommands& commands);
ServiceCommand users_command(Verb verb, const ServiceCommands& commands);

// by_hand.cpp
ServiceSpec identify_by_hand(const os::Process& client, const os::Path& data_dir);

// Drops what was meant to happen once, and pins a relative --dir.
std::vector<std::string> replayable(const std::vector<std::string>& arguments,
                                    const os::Path& data_dir);

// systemd_run.cpp. Each of these goes through systemd-run if needs_systemd_run says so.

// Better to learn now than with the client stopped.
void require_way_out_of_sandbox();

// A command with the effect, output and status of this privileged one. Killing it may not reach
// the program, so systemd does that once a stop has taken too long.
os::Command outside_sandbox(Verb verb, const os::Command& command);

void launch_outside_sandbox(const LaunchSpec& launch, const os::Path& data_dir,
                            const os::Credentials& user);

}  // namespace retime::client
