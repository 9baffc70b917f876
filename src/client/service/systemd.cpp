// A client in a systemd unit, the watcher's unit, and what systemd says of the unit that we run in.
#include <fmt/core.h>

#include <map>

#include "kinds.hpp"
#include "retime/client/discovery.hpp"
#include "retime/client/watcher_service.hpp"
#include "retime/model/text.hpp"

namespace retime::client {
namespace {

struct Unit {
    std::string name;
    bool of_user = false;
    std::map<std::string, std::string, std::less<>> properties;

    std::string_view operator[](std::string_view property) const {
        const auto found = properties.find(property);
        return found == properties.end() ? std::string_view{} : found->second;
    }
};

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

void read_properties(Unit& unit) {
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
}

// The service around this process, if this machine's systemd knows of one.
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

    read_properties(unit);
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

// Cron, a terminal or a desktop can be the service around a client without being in charge of it.
bool is_in_charge_of(const Unit& unit, const os::Process& client) {
    const auto main = parse_number<int>(unit["MainPID"]);
    const std::string name = lower_case(unit.name.substr(0, unit.name.find('@')));
    if (main == client.id().pid || (contains(name, "boinc") && !contains(name, "retime"))) {
        return true;
    }
    if (main == client.parent() && main != 0) {
        refuse_restart(fmt::format("it is a child of {}, which may do other work too", unit.name));
    }
    return false;
}

void require_restartable(const Unit& unit, const os::Process& client) {
    if (!unit.of_user) require_root_for(unit.name);
    if (unit["Transient"] == "yes") {
        refuse_restart(fmt::format("{} is transient, and would vanish", unit.name));
    }
    if (unit["LoadState"] != "loaded" || unit["CanStart"] != "yes") {
        refuse_restart(fmt::format("systemd would not start {}", unit.name));
    }
    const std::string group = client.control_group();
    if (os::Process::self().control_group() == group) {
        refuse_restart_from_here(fmt::format("stopping {} would stop this run too", unit.name),
                                 "run this outside that service");
    }
    for (const os::Process& other : all_clients()) {
        if (other.id() != client.id() && other.control_group() == group) {
            refuse_restart(fmt::format("{} runs other clients too", unit.name));
        }
    }
}

class WatcherUnit : public WatcherService {
public:
    State state() override {
        if (!os::name_exists("/run/systemd/system")) return State::no_systemd;
        Unit unit{std::string{watcher_unit}};
        read_properties(unit);
        if (unit["LoadState"] == "not-found") return State::not_installed;
        if (unit["LoadState"] == "masked") return State::masked;
        if (unit["ActiveState"] != "active") return State::off;
        return unit["UnitFileState"] == "enabled" ? State::on : State::on_until_reboot;
    }

    bool is_ours_to_change() const override { return os::started_as_root(); }

    void turn_on() override {
        for (const char* verb : {"enable", "start"}) {
            const os::Outcome outcome =
                os::run(systemctl(false, verb, watcher_unit), longest_start);
            if (outcome.succeeded) continue;
            throw Error(Failure::unavailable,
                        fmt::format("the watcher was not turned on, as systemctl {} {}. BOINC runs "
                                    "on as before",
                                    verb, outcome.explanation()),
                        "to see why, run: sudo systemctl status boinc-retime-watch");
        }
    }
};

}  // namespace

std::unique_ptr<WatcherService> real_watcher_service() {
    return std::make_unique<WatcherUnit>();
}

std::optional<ServiceSpec> identify_unit(const os::Process& client) {
    const auto unit = service_of(client);
    if (!unit || !is_in_charge_of(*unit, client)) return std::nullopt;
    require_restartable(*unit, client);
    return ServiceSpec{
        unit->of_user ? ServiceKind::user_unit : ServiceKind::system_unit, unit->name, {}};
}

// systemctl starts nothing itself, so it may run inside our sandbox.
ServiceCommand unit_command(Verb verb, const ServiceSpec& unit) {
    const bool of_user = unit.kind == ServiceKind::user_unit;
    return {systemctl(of_user, to_string(verb), unit.unit),
            fmt::format("systemctl {}{} {}", of_user ? "--user " : "", to_string(verb), unit.unit)};
}

bool is_unit_installed(const std::string& unit) {
    return contains(os::run(systemctl(false, "show", unit), Seconds{30}).output,
                    "\nLoadState=loaded\n");
}

void change_unit(std::string_view verb, const std::string& unit) {
    const os::Outcome outcome = os::run(systemctl(false, verb, unit), longest_stop);
    if (outcome.succeeded) return;
    throw Error(Failure::unavailable,
                fmt::format("systemctl {} {} {}", verb, shell_word(unit), outcome.explanation()));
}

std::optional<std::string> unit_that_kills_what_we_start() {
    const auto own = service_of(os::Process::self());
    return own && kills_what_we_start(*own) ? std::optional{own->name} : std::nullopt;
}

bool needs_systemd_run() {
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
