#include "retime/os/errand.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>
#include <type_traits>

#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/os/process.hpp"
#include "spawn.hpp"

namespace retime::os {
namespace {

struct Errand {
    Credentials user;
    std::string folder;  // empty for a command, which stays root
    LaunchSpec launch;
};

// Each value ends in a NUL, and each list begins with its length.
void transfer(auto& errand, auto&& archive) {
    auto& [user, folder, launch] = errand;
    [&](auto&... fields) { (archive(fields), ...); }(
        user.user, user.group, user.groups, folder, launch.program, launch.arguments,
        launch.environment, launch.output, launch.errors, launch.nice, launch.io_priority,
        launch.umask, launch.cpus);
}

struct ErrandWriter {
    std::string& text;

    // A journal may hold a NUL. The value ends there, as it would for the kernel.
    void operator()(const std::string& value) { (text += value.c_str()) += '\0'; }
    void operator()(std::integral auto value) { (*this)(std::to_string(value)); }

    template <class Item>
    void operator()(const std::vector<Item>& items) {
        (*this)(items.size());
        for (const Item& item : items) (*this)(item);
    }
};

struct ErrandReader {
    std::istream& input;

    static void require(bool is_sound) {
        if (!is_sound) throw Error(Failure::usage, "standard input holds no errand");
    }

    void operator()(std::string& value) { require(std::getline(input, value, '\0').good()); }

    template <std::integral Number>
    void operator()(Number& value) {
        std::string digits;
        (*this)(digits);
        const auto number = parse_number<Number>(digits);
        require(number.has_value());
        value = *number;
    }

    template <class Item>
    void operator()(std::vector<Item>& items) {
        std::size_t count = 0;
        (*this)(count);
        while (items.size() < count) (*this)(items.emplace_back());
    }
};

Command command_for(const Errand& errand, std::optional<Seconds> limit) {
    const auto systemd_run = find_system_program("systemd-run");
    const auto ourselves = Process::self().program();
    if (!systemd_run) throw Error(Failure::unavailable, "systemd-run is not installed");
    if (!ourselves) throw_errno("read", "/proc/self/exe");

    // The service leaves our sandbox behind. The scope inside it lasts while anything in it runs,
    // and does not pass for a supervisor.
    const std::string description = "--description=Started by boinc-retime";
    Command command{
        {*systemd_run, "--quiet", "--collect", "--pipe", description,
         "--property=RuntimeMaxSec=" + (limit ? fmt::format("{:.0f}", limit->count()) : "infinity"),
         *systemd_run, "--quiet", "--collect", "--scope", description, *ourselves,
         std::string{errand_flag}}};
    command.privileged = true;
    transfer(errand, ErrandWriter{command.input});
    return command;
}

}  // namespace

Command as_errand(const Command& command, std::optional<Seconds> limit) {
    return command_for(
        {.launch = {command.arguments.at(0), command.arguments, command.environment}}, limit);
}

Command as_errand(const LaunchSpec& launch, const Path& folder, const Credentials& user) {
    return command_for({user, folder, launch}, std::nullopt);
}

int run_errand() try {
    Errand errand;
    transfer(errand, ErrandReader{std::cin});
    const auto& [user, folder, launch] = errand;
    if (folder.empty()) replace_self({launch.program, launch.arguments, launch.environment});
    // Not the folder's owner, which may have changed. A launch drops root only if it is set aside.
    if (::seteuid(user.user) != 0) throw_errno("become", "the client's user");
    launch_detached(launch, folder, user);
    return 0;
} catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return static_cast<int>(error.failure());
}

}  // namespace retime::os
