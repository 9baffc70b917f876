#include "service.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "../restart_costs.hpp"
#include "kinds.hpp"
#include "retime/boinc/names.hpp"
#include "retime/client/discovery.hpp"
#include "retime/os/clock.hpp"

namespace retime::client {
namespace {

// How long after its service has reported success a client may take to appear.
constexpr Seconds longest_appearance{15};

ServiceCommand command_to(Verb verb, const Service& service) {
    switch (service.spec.kind) {
        case ServiceKind::commands: return users_command(verb, service.commands);
        case ServiceKind::init_script: return init_script_command(verb);
        default: return unit_command(verb, service.spec);
    }
}

std::string failure_text(const ServiceCommand& command, const os::Outcome& outcome) {
    return fmt::format("{} {}", command.name, outcome.explanation());
}

// systemd signals the apps along with the client, which kills any that is saving its work. The init
// script signals the client alone. A user's command may do either, but something unknown to us may
// restart a client that quits by itself, so that is risked only where work would surely be lost.
bool must_quit_first(ServiceKind kind, const std::vector<SavingApp>& apps) {
    switch (kind) {
        case ServiceKind::init_script: return false;
        case ServiceKind::commands: return std::ranges::any_of(apps, &SavingApp::is_slow);
        default: return !apps.empty();
    }
}

// Not for the client, which looks only every six seconds, and which a unit might start again.
void wait_for_apps(const os::Process& client, const std::vector<SavingApp>& apps) {
    const auto is_saving = [](const SavingApp& app) { return app.process.is_alive(); };
    os::wait_until([&] { return !client.is_alive() || std::ranges::none_of(apps, is_saving); },
                   longest_stop);
}

void stop_by_command(const Service& service, const os::Process& client, Rpc& rpc) {
    const ServiceCommand stop = command_to(Verb::stop, service);
    const std::vector<SavingApp> apps = saving_apps(client, service.data_dir, rpc.active_tasks());
    const bool quits_first = must_quit_first(service.spec.kind, apps);
    if (quits_first) {
        rpc.quit();
        wait_for_apps(client, apps);
    }
    // A command such as `boinccmd --quit` fails on a client that is leaving already.
    const os::Outcome outcome = os::run(stop.command, longest_stop);
    if (outcome.succeeded || quits_first || !client.is_alive()) return;
    throw Error(Failure::unavailable,
                "BOINC was left running with every task, as " + failure_text(stop, outcome),
                "mend that command, then run this again");
}

RestartRefusal refusal_for(std::string_view why, const std::string& remedy) {
    RestartRefusal refusal{
        Failure::unavailable,
        fmt::format("BOINC was left running with every task, as it could not be started again: {}",
                    why),
        remedy};
    refusal.cause = why;
    return refusal;
}

[[noreturn]] void throw_about_this_run(RestartRefusal refusal) {
    refusal.is_about_this_run = true;
    throw RestartRefusal{refusal};
}

}  // namespace

void refuse_restart(std::string_view why, const std::string& remedy) {
    throw refusal_for(why, remedy);
}

void refuse_restart_from_here(std::string_view why, const std::string& remedy) {
    throw_about_this_run(refusal_for(why, remedy));
}

void require_root_for(std::string_view service) {
    if (os::started_as_root()) return;
    RestartRefusal refusal{Failure::permission,
                           fmt::format("only root can stop and start {}", service),
                           "run this again with sudo"};
    refusal.cause = refusal.what();
    throw_about_this_run(refusal);
}

ServiceSpec identify_service(const os::Process& client, const os::Path& data_dir,
                             const ServiceCommands& commands) {
    if (auto spec = identify_commands(commands)) return *spec;
    if (boinc::has_flag(client.arguments(), "launched_by_manager")) {
        refuse_restart(
            "the BOINC Manager controls it, and would start another client during the edit",
            "to mend this for good, exit the Manager and run BOINC as a service: `sudo systemctl "
            "enable --now boinc-client`. To fix the present tasks only: exit the Manager, letting "
            "it stop BOINC; run `sudo boinc-retime fix`; start the Manager again");
    }
    if (auto spec = identify_unit(client)) return *spec;
    if (auto spec = identify_init_script(client)) return *spec;
    return identify_by_hand(client, data_dir);
}

void Service::stop(const os::Process& client, Rpc& rpc) const {
    if (spec.kind == ServiceKind::none) {
        rpc.quit();
    } else {
        stop_by_command(*this, client, rpc);
    }
    if (os::wait_until([&] { return !client.is_alive(); }, longest_stop)) return;
    throw Error(Failure::unavailable,
                fmt::format("the client (process {}) has not stopped after {:.0f} s",
                            client.id().pid, longest_stop.count()));
}

void Service::start(const os::Credentials& user) const {
    const auto has_appeared = [&] { return find_client(data_dir).has_value(); };
    if (spec.kind == ServiceKind::none) {
        launch_outside_sandbox(spec.launch, data_dir, user);
    } else {
        require_stop_marker();
        const ServiceCommand start = command_to(Verb::start, *this);
        os::Child child{start.command};
        // A user's command may stay in the foreground for as long as the client runs.
        const bool may_stay = spec.kind == ServiceKind::commands;
        os::wait_until([&] { return child.has_ended() || (may_stay && has_appeared()); },
                       longest_start);
        if (has_appeared()) return;
        if (const os::Outcome outcome = child.finish({}); !outcome.succeeded) {
            throw Error(Failure::unavailable, failure_text(start, outcome));
        }
    }
    if (!os::wait_until(has_appeared, longest_appearance)) {
        throw Error(Failure::unavailable, "it was started, but did not stay up");
    }
}

}  // namespace retime::client
