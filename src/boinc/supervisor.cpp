#include "retime/boinc/supervisor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "retime/boinc/discovery.hpp"
#include "retime/model/error.hpp"
#include "retime/os/clock.hpp"
#include "retime/os/errand.hpp"
#include "systemd.hpp"

namespace retime::boinc {
namespace {

// The client gives its apps 65 s, and systemd gives the client 90.
constexpr Seconds longest_stop{120};
constexpr Seconds longest_start{120};

// How long after its supervisor has reported success a client may take to appear.
constexpr Seconds longest_appearance{15};

constexpr std::string_view voucher_folder = "/var/lib/boinc-retime";

[[noreturn]] void throw_failed(const os::Command& command, const os::Outcome& outcome,
                               std::string_view verb) {
    // The user's own command may hold a password.
    const bool is_users = command.arguments.front() == "/bin/sh";
    const auto name = is_users ? fmt::format("--{}-command", verb)
                               : fmt::format("{}", fmt::join(command.arguments, " "));
    throw Error(Failure::unavailable, fmt::format("{} {}", name, outcome.explanation()));
}

// systemctl starts nothing itself. A script or a user's command may.
os::Command unconfined(SupervisorKind kind, const os::Command& command,
                       std::optional<Seconds> limit = {}) {
    const bool is_unit = kind == SupervisorKind::system_unit || kind == SupervisorKind::user_unit;
    return !is_unit && needs_errands() ? os::as_errand(command, limit) : command;
}

void relaunch(const Launch& launch, const os::Path& folder, const os::Credentials& user) {
    if (!needs_errands()) return os::launch_detached(launch, folder, user);
    const os::Outcome outcome = os::run(os::as_errand(launch, folder, user), longest_start);
    if (!outcome.succeeded) {
        throw Error(Failure::unavailable, "systemd-run " + outcome.explanation());
    }
}

}  // namespace

Supervisor::Supervisor(Supervision supervision, os::Path folder, SupervisorCommands commands)
    : supervision_(std::move(supervision)),
      folder_(std::move(folder)),
      commands_(std::move(commands)) {}

bool Supervisor::needs_voucher() const {
    return os::has_set_root_aside() && supervision_.kind != SupervisorKind::none &&
           supervision_.kind != SupervisorKind::user_unit;
}

os::Path Supervisor::voucher_path() const {
    // Not the device number, which can change at a reboot.
    return fmt::format("{}/stopped-{}-{}", voucher_folder, os::acting_credentials().user,
                       os::status_of(folder_).value().inode);
}

std::string Supervisor::voucher_text() const {
    return fmt::format("{} {} {}\n", static_cast<int>(supervision_.kind), supervision_.unit,
                       folder_.native());
}

void Supervisor::vouch() const {
    if (!needs_voucher()) return;
    const os::Path path = voucher_path();
    const os::AsRoot root;
    os::make_folder(voucher_folder);
    os::Replacement{path, voucher_text(), {0, 0, 0600}}.commit();
}

void Supervisor::forget() const {
    if (!needs_voucher()) return;
    const os::Path path = voucher_path();
    const os::AsRoot root;
    if (os::name_exists(path)) os::remove_file(path);
}

void Supervisor::require_voucher() const {
    if (!needs_voucher()) return;
    const os::Path path = voucher_path();
    const os::AsRoot root;
    const auto voucher = os::read_file(path, os::mebibyte);
    if (voucher && voucher->text == voucher_text()) return;
    throw Error(Failure::permission,
                "the journal asks root to start a client that root did not stop");
}

os::Command Supervisor::command_to(std::string_view verb) const {
    switch (supervision_.kind) {
        case SupervisorKind::commands: {
            const std::string& line = verb == "stop" ? commands_.stop : commands_.start;
            if (line.empty()) {
                throw Error(
                    Failure::unavailable,
                    "it was stopped with --stop-command, and this run has no --start-command");
            }
            return {{"/bin/sh", "-c", line}, os::own_environment(), true};
        }
        case SupervisorKind::init_script:
            // Without the last, the script would hand the job to a unit that is not in charge.
            return {{init_script, std::string{verb}},
                    {std::string{system_path}, "SYSTEMCTL_SKIP_REDIRECT=1"},
                    true};
        default:
            return systemctl(supervision_.kind == SupervisorKind::user_unit, verb,
                             supervision_.unit);
    }
}

void Supervisor::stop(const os::Process& client, Rpc& rpc) {
    if (supervision_.kind == SupervisorKind::none) {
        user_ = client.credentials();
        rpc.quit();
    } else {
        const os::Command command = command_to("stop");
        const os::Outcome outcome =
            os::run(unconfined(supervision_.kind, command, longest_stop), longest_stop);
        if (!outcome.succeeded && client.is_alive()) throw_failed(command, outcome, "stop");
    }
    wait_for_exit(client);
}

void Supervisor::start() {
    const auto has_appeared = [&] { return find_client(folder_).has_value(); };
    if (supervision_.kind == SupervisorKind::none) {
        relaunch(supervision_.launch, folder_, user_.value_or(os::acting_credentials()));
    } else {
        require_voucher();
        const os::Command command = command_to("start");
        os::Child child{unconfined(supervision_.kind, command)};
        // A user's command may stay in the foreground for as long as the client runs.
        const bool may_stay = supervision_.kind == SupervisorKind::commands;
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

}  // namespace retime::boinc
