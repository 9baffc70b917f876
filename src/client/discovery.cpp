#include "retime/client/discovery.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "retime/boinc/names.hpp"
#include "retime/model/error.hpp"
#include "retime/os/lock.hpp"

namespace retime::client {
namespace {

// People rename the program, to boinc2 or boinc-7.20, so this goes by what it is not.
bool is_client_name(std::string_view name) {
    constexpr std::string_view relatives[] = {"boinccmd", "boincmgr",   "boincscr",
                                              "boinctui", "boinctasks", "boinc-retime"};
    return name.starts_with("boinc") &&
           std::ranges::none_of(relatives,
                                [&](std::string_view other) { return name.starts_with(other); });
}

bool is_client(const os::Process& process) {
    if (!is_client_name(process.name())) return false;
    const auto program = process.program();  // a script's is its interpreter
    return program && is_client_name(program->filename().native()) &&
           !boinc::has_flag(process.arguments(), "detect_gpus");
}

bool holds_state(const os::Path& folder) {
    return os::name_exists(folder / "client_state.xml") ||
           os::name_exists(folder / "client_state_next.xml");
}

std::optional<os::Path> trusted_folder_of(const os::Process& client) {
    auto folder = client.folder();
    const auto user = client.credentials();
    const auto status = folder ? os::status_of(*folder) : std::nullopt;
    // Anyone can call a program boinc and run it in someone else's folder.
    const bool is_trusted = status && user && (user->user == status->owner || user->user == 0) &&
                            client.works_in(*status);
    return is_trusted ? folder : std::nullopt;
}

bool may_hold_state(const os::Path& folder) {
    try {
        return holds_state(folder);
    } catch (const Error&) {
        return true;
    }
}

std::optional<os::Path> reachable_folder_of(const os::Process& client) {
    try {
        return trusted_folder_of(client);
    } catch (const Error&) {
        return std::nullopt;
    }
}

// Of another user's process, only root sees more than the name.
std::vector<int> unreachable_clients_outside(const std::set<os::Path>& folders) {
    std::vector<int> pids;
    for (const os::Process& process : os::Process::all()) {
        const bool has_the_name = process.name() == "boinc" || process.name() == "boinc_client";
        if (!has_the_name || process.program() || !process.is_alive()) continue;
        const auto is_locked = [&](const os::Path& folder) {
            const auto holder = os::lock_holder(folder / "lockfile");
            return holder == process.id().pid || holder == process.parent();
        };
        if (std::ranges::none_of(folders, is_locked)) pids.push_back(process.id().pid);
    }
    return pids;
}

std::optional<os::Path> folder_of_running_client() {
    std::set<std::string> folders;
    for (const os::Process& client : all_clients()) {
        if (const auto folder = trusted_folder_of(client)) folders.insert(*folder);
    }
    if (folders.size() > 1) {
        throw Error(Failure::usage,
                    fmt::format("clients are running in {}", fmt::join(folders, " and ")),
                    "choose one with --data-dir, or all with --all");
    }
    return folders.empty() ? std::nullopt : std::optional<os::Path>{*folders.begin()};
}

std::vector<os::Path> usual_places() {
    std::vector<os::Path> places{"/var/lib/boinc", "/var/lib/boinc-client"};
    // A daemon that has changed user, such as HTCondor's, can pass on root's HOME.
    if (const char* home = std::getenv("HOME"); home != nullptr && ::access(home, X_OK) == 0) {
        places.push_back(os::Path{home} / ".var/app/edu.berkeley.BOINC");
    }
    return places;
}

std::optional<os::Path> usual_folder() {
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

std::vector<os::Process> clients_working_in(const os::Path& folder) {
    const auto status = os::status_of(folder);
    std::vector<os::Process> clients = all_clients();
    std::erase_if(clients,
                  [&](const os::Process& client) { return !status || !client.works_in(*status); });
    return clients;
}

std::optional<os::Process> find_client(const os::Path& folder) {
    const auto holder = os::lock_holder(folder / "lockfile");
    if (holder && *holder <= 0) {
        throw Error(
            Failure::unavailable,
            fmt::format("a client that cannot be seen from here is using {}", folder.native()),
            "run boinc-retime where that client's process is visible");
    }
    if (auto client = holder ? os::Process::find(*holder) : std::nullopt) return client;
    auto clients = clients_working_in(folder);
    if (clients.size() > 1) {
        throw Error(Failure::unavailable,
                    fmt::format("{} clients are running in {}", clients.size(), folder.native()),
                    "give each client a data folder of its own");
    }
    return clients.empty() ? std::nullopt : std::optional{std::move(clients.front())};
}

bool is_usual_place(const os::Path& folder) {
    return std::ranges::any_of(usual_places(), [&](const os::Path& place) {
        std::error_code absent;
        return std::filesystem::equivalent(place, folder, absent);
    });
}

std::optional<os::Path> locate_data_dir(const std::optional<os::Path>& given) {
    auto folder = given ? given : folder_of_running_client();
    if (!folder) folder = usual_folder();
    if (!folder) return std::nullopt;
    if (!os::status_of(*folder / ".")) {
        throw Error(Failure::no_data, fmt::format("{} is not a folder", folder->native()),
                    "name BOINC's data folder with --data-dir");
    }
    return os::resolved(*folder);
}

ClientList list_clients(const std::optional<os::Path>& given) {
    ClientList clients;
    std::vector<os::FileStatus> known;
    // Whatever is wrong with a folder will show again, in its own report.
    const auto add = [&](const os::Path& folder) {
        try {
            os::Path real = os::resolved(folder);
            known.push_back(os::status_of(real).value_or(os::FileStatus{}));
            return *clients.folders.insert(std::move(real)).first;
        } catch (const Error&) {
            return *clients.folders.insert(folder).first;
        }
    };
    if (given) clients.given = add(*given);
    for (const os::Path& place : usual_places()) {
        if (may_hold_state(place)) add(place);
    }
    for (const os::Process& client : all_clients()) {
        const auto works_in = [&](const os::FileStatus& folder) { return client.works_in(folder); };
        if (std::ranges::any_of(known, works_in)) continue;
        if (const auto folder = reachable_folder_of(client)) {
            add(*folder);
        } else if (client.is_alive()) {
            clients.unreachable.push_back(client.id().pid);
        }
    }
    std::ranges::copy(unreachable_clients_outside(clients.folders),
                      std::back_inserter(clients.unreachable));
    return clients;
}

}  // namespace retime::client
