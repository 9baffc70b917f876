#include "retime/client/discovery.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "retime/boinc/names.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/model/error.hpp"
#include "retime/os/lock.hpp"

namespace retime::client {
namespace {

bool has_usual_name(const os::Process& process) {
    return process.name() == "boinc" || process.name() == "boinc_client";
}

// People rename the client, to boinc2 or boinc-7.20, and other programs are called boinc_exporter
// or boincmgr. Only the client, and this program, know the name of its next state file.
bool is_renamed_client(const os::Process& process) {
    // A wait asks a hundred times a second, and a program can be large.
    static std::map<std::tuple<int, std::string, std::string>, bool> known;
    constexpr std::size_t most_known = 64;
    if (known.size() > most_known) known.clear();
    const auto [answer, is_new] =
        known.try_emplace({process.id().pid, process.id().start_id, process.name()}, false);
    if (is_new) answer->second = process.program_contains("client_state_next.xml");
    return answer->second;
}

bool is_client(const os::Process& process) {
    const auto could_be = [](std::string_view name) {
        return name.starts_with("boinc") && !name.starts_with("boinc-retime");
    };
    if (!could_be(process.name())) return false;
    const auto program = process.program();  // a script's is its interpreter
    return program && could_be(program->filename().native()) &&
           !boinc::has_flag(process.arguments(), "detect_gpus") &&
           (has_usual_name(process) || is_renamed_client(process));
}

// While the client saves, each of these is absent for a moment.
bool holds_state(const os::Path& data_dir) {
    return std::ranges::any_of(
        std::array{"client_state.xml", "client_state_next.xml", "client_state_prev.xml"},
        [&](const char* name) { return os::name_exists(data_dir / name); });
}

std::optional<os::Path> trusted_data_dir_of(const os::Process& client) {
    auto data_dir = client.folder();
    const auto user = client.credentials();
    const auto status = data_dir ? os::status_of(*data_dir) : std::nullopt;
    // Anyone can call a program boinc and run it in someone else's folder.
    const bool is_trusted = status && user && (user->user == status->owner || user->user == 0) &&
                            client.works_in(*status);
    return is_trusted ? data_dir : std::nullopt;
}

bool may_hold_state(const os::Path& data_dir) {
    try {
        return holds_state(data_dir);
    } catch (const Error&) {
        return true;
    }
}

std::optional<os::Path> reachable_data_dir_of(const os::Process& client) {
    try {
        return trusted_data_dir_of(client);
    } catch (const Error&) {
        return std::nullopt;
    }
}

// Of another user's process, only root sees more than the name.
std::vector<int> unreachable_clients_outside(const std::set<os::Path>& data_dirs) {
    std::vector<int> pids;
    for (const os::Process& process : os::Process::all()) {
        if (!has_usual_name(process) || process.program() || !process.is_alive()) continue;
        const auto is_locked = [&](const os::Path& data_dir) {
            const auto holder = os::lock_holder(data_dir / "lockfile");
            return holder == process.id().pid || holder == process.parent();
        };
        if (std::ranges::none_of(data_dirs, is_locked)) pids.push_back(process.id().pid);
    }
    return pids;
}

std::optional<os::Path> data_dir_of_running_client() {
    std::set<std::string> data_dirs;
    for (const os::Process& client : all_clients()) {
        const auto data_dir = trusted_data_dir_of(client);
        if (!data_dir || !may_hold_state(*data_dir)) continue;
        data_dirs.insert(main_dir_of(*data_dir).value_or(*data_dir));  // a split host is one
    }
    if (data_dirs.size() > 1) {
        throw Error(
            Failure::usage,
            fmt::format("several BOINC clients are running, in {}", fmt::join(data_dirs, " and ")),
            "add --all for every client, or --data-dir FOLDER for one client");
    }
    return data_dirs.empty() ? std::nullopt : std::optional<os::Path>{*data_dirs.begin()};
}

std::vector<os::Path> usual_places() {
    std::vector<os::Path> places{"/var/lib/boinc", "/var/lib/boinc-client"};
    // A daemon that has changed user, such as HTCondor's, can pass on root's HOME.
    if (const char* home = std::getenv("HOME"); home != nullptr && ::access(home, X_OK) == 0) {
        places.push_back(os::Path{home} / ".var/app/edu.berkeley.BOINC");
    }
    return places;
}

std::optional<os::Path> usual_data_dir() {
    const auto places = usual_places();
    const auto place = std::ranges::find_if(places, holds_state);
    return place == places.end() ? std::nullopt : std::optional{*place};
}

}  // namespace

std::vector<os::Process> all_clients() {
    std::vector<os::Process> clients = os::Process::all();
    std::erase_if(clients, [](const os::Process& process) { return !is_client(process); });
    // A client forks to run benchmarks and to start apps.
    std::set<int> pids;
    for (const os::Process& client : clients) pids.insert(client.id().pid);
    std::erase_if(clients,
                  [&](const os::Process& process) { return pids.contains(process.parent()); });
    return clients;
}

std::vector<os::Process> clients_working_in(const os::Path& data_dir) {
    const auto status = os::status_of(data_dir);
    std::vector<os::Process> clients = all_clients();
    std::erase_if(clients,
                  [&](const os::Process& client) { return !status || !client.works_in(*status); });
    return clients;
}

std::optional<os::Process> find_client(const os::Path& data_dir) {
    const auto holder = os::lock_holder(data_dir / "lockfile");
    if (holder && *holder <= 0) {
        throw Error(
            Failure::unavailable,
            fmt::format("a client that cannot be seen from here is using {}", data_dir.native()),
            "run boinc-retime on the computer where that client runs, outside any container");
    }
    if (auto client = holder ? os::Process::find(*holder) : std::nullopt) return client;
    auto clients = clients_working_in(data_dir);
    if (clients.size() > 1) {
        throw Error(Failure::unavailable,
                    fmt::format("{} clients are running in {}", clients.size(), data_dir.native()),
                    "give each client a data folder of its own");
    }
    return clients.empty() ? std::nullopt : std::optional{std::move(clients.front())};
}

bool is_usual_place(const os::Path& data_dir) {
    return std::ranges::any_of(usual_places(), [&](const os::Path& place) {
        std::error_code absent;
        return std::filesystem::equivalent(place, data_dir, absent);
    });
}

std::optional<os::Path> locate_data_dir(const std::optional<os::Path>& given) {
    auto data_dir = given ? given : data_dir_of_running_client();
    if (!data_dir) data_dir = usual_data_dir();
    if (!data_dir) return std::nullopt;
    if (!os::status_of(*data_dir / ".")) {
        throw Error(Failure::no_data, fmt::format("{} is not a folder", data_dir->native()),
                    "name BOINC's data folder with --data-dir");
    }
    return os::resolved(*data_dir);
}

ClientList list_clients(const std::optional<os::Path>& given) {
    ClientList clients;
    std::vector<os::FileStatus> known;
    // Whatever is wrong with a folder will show again, in its own report.
    const auto add = [&](const os::Path& data_dir) {
        try {
            os::Path real = os::resolved(data_dir);
            known.push_back(os::status_of(real).value_or(os::FileStatus{}));
            return *clients.data_dirs.insert(std::move(real)).first;
        } catch (const Error&) {
            return *clients.data_dirs.insert(data_dir).first;
        }
    };
    if (given) clients.given = add(*given);
    for (const os::Path& place : usual_places()) {
        if (may_hold_state(place)) add(place);
    }
    for (const os::Process& client : all_clients()) {
        const auto works_in = [&](const os::FileStatus& data_dir) {
            return client.works_in(data_dir);
        };
        if (std::ranges::any_of(known, works_in)) continue;
        if (const auto data_dir = reachable_data_dir_of(client)) {
            if (may_hold_state(*data_dir)) add(*data_dir);
        } else if (client.is_alive()) {
            clients.unreachable.push_back(client.id().pid);
        }
    }
    std::ranges::copy(unreachable_clients_outside(clients.data_dirs),
                      std::back_inserter(clients.unreachable));
    return clients;
}

}  // namespace retime::client
