#include "retime/doctor/visible_gpus.hpp"

#include <fmt/core.h>

#include "retime/boinc/names.hpp"
#include "retime/model/error.hpp"
#include "retime/os/process.hpp"

namespace retime::doctor {
namespace {

// We may be refused a look into another's process, which shows nothing either way.
bool is_surely_absent(const os::Process& client, const os::Path& path) {
    const os::Path root = os::Path{"/proc"} / std::to_string(client.id().pid) / "root";
    try {
        return os::status_of(root / "dev") && !os::status_of(root / path.relative_path());
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

std::vector<DeviceFile> gpu_device_files() {
    std::vector<DeviceFile> files;
    for (const char* folder : {"/dev", "/dev/dri"}) {
        for (const os::Path& path : os::entries_of(folder)) {
            const std::string name = path.filename();
            const bool is_nvidia = name == "nvidiactl" || name == "nvidia-uvm" ||
                                   (name.starts_with("nvidia") && std::isdigit(name.back()) != 0);
            if (!is_nvidia && name != "kfd" && !name.starts_with("renderD")) continue;
            if (const auto status = os::status_of(path)) {
                files.push_back({path, *status, os::group_name(status->group)});
            }
        }
    }
    std::ranges::sort(files, {}, &DeviceFile::path);
    return files;
}

ClientGpus read_client_gpus(const os::Path& data_dir, const std::optional<ProcessId>& client,
                            const ShellGpus& shell) {
    const auto folder = os::status_of(data_dir);
    if (!folder) throw Error(Failure::no_data, fmt::format("{} has gone", data_dir.native()));
    ClientGpus gpus{os::credentials_of_owner(*folder)};
    gpus.groups_at_next_start = gpus.user.groups;
    if (const auto process = client ? os::Process::find(client->pid) : std::nullopt;
        process && process->id() == client) {
        gpus.user = process->credentials().value_or(gpus.user);
        gpus.was_started_with_no_gpus = boinc::has_flag(process->arguments(), "no_gpus");
        if (auto environment = process->environment(); !environment.empty()) {
            gpus.environment = std::move(environment);
        }
        for (const DeviceFile& file : shell.device_files) {
            if (is_surely_absent(*process, file.path))
                gpus.hidden_device_files.push_back(file.path);
        }
    }
    gpus.user_name = os::user_name(gpus.user.user);
    return gpus;
}

}  // namespace retime::doctor
