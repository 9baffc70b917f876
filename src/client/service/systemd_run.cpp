#include "retime/client/systemd_run.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <nlohmann/json.hpp>

#include "kinds.hpp"

namespace retime::client {
namespace {

struct Request {
    LaunchSpec launch;
    std::string data_dir;  // empty for a command, which stays root
    os::Credentials user;
};

void for_each_field(auto& request, auto visit) {
    auto& [launch, data_dir, user] = request;
    [&](auto&... fields) { (visit(fields), ...); }(
        launch.program, launch.arguments, launch.environment, launch.output, launch.errors,
        launch.nice, launch.io_priority, launch.umask, launch.cpus, data_dir, user.user, user.group,
        user.groups);
}

std::string encode(const Request& request) {
    nlohmann::json fields;
    for_each_field(request, [&](const auto& field) { fields.push_back(field); });
    std::string bytes;
    nlohmann::json::to_cbor(fields, bytes);
    return bytes;
}

Request read_request(std::istream& input) try {
    const auto fields = nlohmann::json::from_cbor(input, /*strict=*/false);
    Request request;
    std::size_t next = 0;
    for_each_field(request, [&](auto& field) { fields.at(next++).get_to(field); });
    return request;
} catch (const nlohmann::json::exception&) {
    throw Error(Failure::usage, "standard input holds no program to start");
}

os::Command systemd_run(const Request& request, std::optional<Seconds> limit = {}) {
    const auto program = os::find_system_program("systemd-run");
    const auto ourselves = os::Process::self().program();
    if (!program) throw Error(Failure::unavailable, "systemd-run is not installed");
    if (!ourselves) os::throw_errno("read", "/proc/self/exe");

    // The service leaves our sandbox behind. The scope inside it lasts while anything in it runs,
    // and does not pass for the client's own service.
    const std::string description = "--description=Started by boinc-retime";
    const std::string seconds = limit ? fmt::format("{:.0f}", limit->count()) : "infinity";
    return {.arguments = {*program, "--quiet", "--collect", "--pipe", description,
                          "--property=RuntimeMaxSec=" + seconds, *program, "--quiet", "--collect",
                          "--scope", description, *ourselves, std::string{systemd_run_flag}},
            .privileged = true,
            .input = encode(request)};
}

}  // namespace

void require_way_out_of_sandbox() {
    if (!needs_systemd_run()) return;
    const Request nothing{.launch = {"/bin/sh", {"/bin/sh", "-c", ":"}}};
    const os::Outcome trial = os::run(systemd_run(nothing), Seconds{30});
    if (trial.succeeded) return;
    refuse_restart_from_here(
        "only systemd can start it outside this service, and systemd-run " + trial.explanation(),
        "check that D-Bus is running, or run this from cron");
}

os::Command outside_sandbox(const os::Command& command, std::optional<Seconds> limit) {
    if (!needs_systemd_run()) return command;
    os::Command outside = systemd_run(
        {.launch = {command.arguments.at(0), command.arguments, command.environment}}, limit);
    outside.input += command.input;
    return outside;
}

os::Command outside_sandbox(Verb verb, const os::Command& command) {
    return outside_sandbox(command,
                           verb == Verb::stop ? std::optional{longest_stop} : std::nullopt);
}

void launch_outside_sandbox(const LaunchSpec& launch, const os::Path& data_dir,
                            const os::Credentials& user) {
    if (!needs_systemd_run()) return os::launch_detached(launch, data_dir, user);
    const os::Outcome outcome = os::run(systemd_run({launch, data_dir, user}), longest_start);
    if (!outcome.succeeded) {
        throw Error(Failure::unavailable, "systemd-run " + outcome.explanation());
    }
}

int serve_systemd_run() try {
    std::setvbuf(stdin, nullptr, _IONBF, 0);  // what follows the request is the program's input
    const auto [launch, data_dir, user] = read_request(std::cin);
    if (data_dir.empty()) os::replace_self(launch);
    // Not the folder's owner, which may have changed. A launch drops root only if it is set aside.
    if (::seteuid(user.user) != 0) os::throw_errno("become", "the client's user");
    os::launch_detached(launch, data_dir, user);
    return 0;
} catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return static_cast<int>(error.failure());
}

}  // namespace retime::client
