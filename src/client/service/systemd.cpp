#include "systemd.hpp"

#include <fmt/core.h>

#include "retime/model/error.hpp"
#include "retime/model/text.hpp"

namespace retime::client {

std::string_view Unit::operator[](std::string_view property) const {
    const auto found = properties.find(property);
    return found == properties.end() ? std::string_view{} : found->second;
}

os::Command systemctl(bool of_user, std::string_view verb, std::string_view unit) {
    const auto program = os::find_system_program("systemctl");
    if (!program) throw Error(Failure::unavailable, "systemctl is not installed");
    os::Command command{{*program, of_user ? "--user" : "--system", "--no-ask-password",
                         std::string{verb}, "--", std::string{unit}},
                        {std::string{system_path}}};
    command.privileged = !of_user;
    // Cron gives a job no session, but a user's manager always listens here.
    if (of_user) {
        command.environment.push_back(
            fmt::format("XDG_RUNTIME_DIR=/run/user/{}", os::acting_credentials().user));
    }
    return command;
}

std::optional<Unit> service_of(const os::Process& process) {
    if (!os::name_exists("/run/systemd/system")) return std::nullopt;
    const std::string group = process.control_group();
    Unit unit;
    for (std::string_view rest = group; !rest.empty();) {
        const auto part = take_until(rest, '/');
        if (part.starts_with("user@")) {
            unit = {.of_user = true};
        } else if (part.ends_with(".service")) {
            unit.name = part;
        }
    }
    if (unit.name.empty()) return std::nullopt;

    const os::Outcome shown = os::run(systemctl(unit.of_user, "show", unit.name), Seconds{30});
    if (!shown.succeeded) {
        throw Error(Failure::unavailable,
                    fmt::format("systemctl show {} {}", unit.name, shown.explanation()));
    }
    for (std::string_view rest = shown.output; !rest.empty();) {
        auto line = take_until(rest, '\n');
        const auto key = take_until(line, '=');
        unit.properties.emplace(key, line);
    }
    // A container's own systemd may have a unit of the same name as one of ours.
    const bool is_ours = !unit["ControlGroup"].empty() &&
                         (group + '/').starts_with(std::string{unit["ControlGroup"]} + '/');
    return is_ours ? std::optional{unit} : std::nullopt;
}

bool kills_what_we_start(const Unit& own) {
    if (own["KillMode"] == "process" || own["KillMode"] == "none") return false;
    const os::Process self = os::Process::self();
    const auto main = parse_number<int>(own["MainPID"]);
    return own["Type"] == "oneshot" || main == self.id().pid || main == self.parent();
}

bool needs_errands() {
    if (!os::started_as_root()) return false;
    const os::Process self = os::Process::self();
    const auto init = os::Process::find(1);
    const auto own = service_of(self);
    if (!init || !own || own->of_user) return false;
    // These belong to the control group, and do not show in /proc.
    const bool is_fenced = !(*own)["IPAddressDeny"].empty() || !(*own)["DeviceAllow"].empty() ||
                           (*own)["DevicePolicy"] != "auto";
    return kills_what_we_start(*own) || is_fenced || self.is_more_confined_than(*init) ||
           !init->shares_our_namespace("mnt");
}

}  // namespace retime::client
