// Starts and stops an extra client: by the packaged unit beside BOINC's own, and otherwise by hand.
#include "retime/client/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "kinds.hpp"
#include "retime/boinc/names.hpp"
#include "retime/client/discovery.hpp"
#include "retime/client/extra_clients.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"

namespace retime::client {
namespace {

// packaging/systemd/boinc-retime-client@.service has these two as well.
constexpr std::string_view user_of_unit = "boinc";
constexpr std::string_view unit_settings_dir = "/var/lib/boinc-retime/units";

// As `systemd-escape --path` gives it, so that the unit can find its folder.
std::string instance_for(const os::Path& data_dir) {
    std::string instance;
    const std::string path = data_dir.relative_path();
    for (const char letter : path) {
        const auto byte = static_cast<unsigned char>(letter);
        if (std::isalnum(byte) != 0 || letter == '_' || (letter == '.' && !instance.empty())) {
            instance += letter;
        } else {
            instance += letter == '/' ? "-" : fmt::format("\\x{:02x}", byte);
        }
    }
    return instance;
}

std::string unit_for(const os::Path& data_dir) {
    return fmt::format("boinc-retime-client@{}.service", instance_for(data_dir));
}

os::Path unit_settings_of(const os::Path& data_dir) {
    return fmt::format("{}{}.env", unit_settings_dir, data_dir.native());
}

// The main client's own, without its folder and its port.
std::vector<std::string> arguments_for(const std::vector<std::string>& of_main, int port) {
    std::vector<std::string> arguments;
    for (std::size_t i = 0; i < of_main.size(); ++i) {
        if (boinc::is_flag(of_main[i], "dir") || boinc::is_flag(of_main[i], "gui_rpc_port")) {
            ++i;
        } else if (!boinc::is_flag(of_main[i], "gui_rpc_unix_domain")) {
            arguments.push_back(of_main[i]);
        }
    }
    arguments.insert(arguments.end(), {"--gui_rpc_port", std::to_string(port)});
    return arguments;
}

// An EnvironmentFile. Nothing in it reaches a process of root's.
std::string unit_settings(const LaunchSpec& launch, const os::Path& data_dir) {
    std::map<std::string, std::string> variables;
    for (std::string_view value : launch.environment) {
        const std::string name{take_until(value, '=')};
        constexpr std::array systemds{"INVOCATION_ID", "JOURNAL_STREAM", "NOTIFY_SOCKET", "PWD",
                                      "SYSTEMD_EXEC_PID"};
        if (std::ranges::count(systemds, name) == 0 && !name.starts_with("MEMORY_PRESSURE")) {
            variables[name] = value;
        }
    }
    variables["HOME"] = data_dir;  // where drivers cache the code that they compile
    variables["BOINC_PROGRAM"] = launch.program;
    std::string& words = variables["BOINC_ARGUMENTS"] = "";
    for (const std::string& argument : std::span{launch.arguments}.subspan(1)) {
        if (!boinc::is_flag(argument, "daemon")) words += shell_word(argument) + ' ';
    }
    std::string text;
    for (const auto& [name, value] : variables) {
        text += name + "=\"";
        for (const char letter : value) {
            if (contains("\"\\`$", {&letter, 1})) text += '\\';
            text += letter;
        }
        text += "\"\n";
    }
    return text;
}

struct MainClient {
    LaunchSpec launch;
    os::Credentials user;
    bool has_unit = false;
};

MainClient examine(const os::Path& main_dir) {
    const auto process = find_client(main_dir);
    const auto user = process ? process->credentials() : std::nullopt;
    if (!user) throw Error(Failure::unavailable, "the main client has stopped", "start it");
    const auto unit = identify_unit(*process);
    if (unit && unit->kind == ServiceKind::system_unit &&
        os::user_name(user->user) == user_of_unit && user->user == os::acting_credentials().user) {
        if (auto launch = process->launch()) {
            launch->arguments = replayable(launch->arguments, main_dir);
            return {std::move(*launch), *user, true};
        }
    }
    try {
        return {identify_by_hand(*process, main_dir).launch, *user};
    } catch (const Error& error) {
        throw Error(
            Failure::unavailable,
            fmt::format("a second client cannot be started like the first. {}", error.what()),
            "split needs BOINC's own systemd service, or a client that was started by hand");
    }
}

class SystemLauncher : public Launcher {
public:
    std::unique_ptr<Client> client_in(const os::Path& data_dir) override {
        return real_client(data_dir, {});
    }

    bool is_port_free(int port) override { return os::is_port_free(port); }

    bool check_start(const os::Path& main_dir) override {
        if (!examine(main_dir).has_unit) return false;
        if (is_unit_installed(unit_for(split_dir_of(main_dir)))) return true;
        throw Error(Failure::unavailable,
                    "nothing was changed, as systemd has no boinc-retime-client@.service with "
                    "which to start a second client",
                    "install boinc-retime's package, then run this again");
    }

    void start(const os::Path& data_dir, int port) override {
        MainClient main = examine(main_dir_of(data_dir).value());
        LaunchSpec& launch = main.launch;
        launch.arguments = arguments_for(launch.arguments, port);
        if (main.has_unit) {
            {
                const os::AsRoot root;
                os::Path folder;
                for (const os::Path& part : unit_settings_of(data_dir).parent_path()) {
                    if (!os::name_exists(folder /= part)) os::make_folder(folder);
                }
                os::Replacement{
                    unit_settings_of(data_dir), unit_settings(launch, data_dir), {0, 0, 0600}}
                    .commit();
            }
            change_unit("enable", unit_for(data_dir));
            change_unit("start", unit_for(data_dir));
        } else {
            launch.output = data_dir / "stdoutdae.txt";
            launch.errors = data_dir / "stderrdae.txt";
            launch_outside_sandbox(launch, data_dir, main.user);
        }
        constexpr Seconds time_to_appear{15};
        if (os::wait_until([&] { return find_client(data_dir).has_value(); }, time_to_appear))
            return;
        throw Error(
            Failure::unavailable,
            fmt::format("the client in {} was started, but did not stay up", data_dir.native()),
            main.has_unit ? "journalctl -u 'boinc-retime-client@*' says why"
                          : launch.errors + " says why");
    }

    void stop(const os::Path& data_dir) override {
        if (has_unit(data_dir)) {
            require_root_for(unit_for(data_dir));
            change_unit("disable", unit_for(data_dir));
            change_unit("stop", unit_for(data_dir));
            const os::AsRoot root;
            os::Path path = unit_settings_of(data_dir);
            os::remove_file(path);
            // The folders that held only that file.
            for (std::error_code is_in_use; !is_in_use && path != unit_settings_dir;) {
                std::filesystem::remove(path = path.parent_path(), is_in_use);
            }
        }
        if (const auto process = find_client(data_dir)) {
            Rpc rpc{*process, data_dir, usual_patience};
            Service{{}, data_dir, {}}.stop(*process, rpc);
        }
    }

private:
    static bool has_unit(const os::Path& data_dir) {
        if (!os::name_exists("/run/systemd/system")) return false;
        const os::AsRoot root;
        // Only root can see the settings, which outlast the link.
        return os::name_exists(os::started_as_root()
                                   ? unit_settings_of(data_dir)
                                   : os::Path{"/etc/systemd/system/multi-user.target.wants"} /
                                         unit_for(data_dir));
    }
};

}  // namespace

Launcher& system_launcher() {
    static SystemLauncher launcher;
    return launcher;
}

}  // namespace retime::client
