// Gathers what find_unseen_cards compares.
#include "retime/boinc/cards.hpp"
#include "retime/boinc/names.hpp"
#include "retime/doctor/unseen_cards.hpp"
#include "retime/model/error.hpp"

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
            if (const auto status = os::status_of(path)) files.push_back({path, *status});
        }
    }
    std::ranges::sort(files, {}, &DeviceFile::path);
    return files;
}

ClientView view_of_client(const boinc::DataDirFiles& files,
                          const std::optional<os::Process>& client,
                          std::vector<DeviceFile>& device_files) {
    ClientView view{.cards = files.host.cards,
                    .user = os::credentials_of_owner(os::status_of(files.folder).value()),
                    .has_gpus_turned_off = files.config.no_gpus};
    view.groups_at_next_start = view.user.groups;
    if (const auto file =
            os::read_file(files.folder / "coproc_info.xml", boinc::largest_other_file)) {
        view.warnings = boinc::parse_detection_warnings(file->text);
        view.looked = file->status.changed();
    }
    if (!client) return view;

    view.user = client->credentials().value_or(view.user);
    view.has_gpus_turned_off =
        view.has_gpus_turned_off || boinc::has_flag(client->arguments(), "no_gpus");
    if (auto environment = client->environment(); !environment.empty()) {
        view.environment = std::move(environment);
    }
    for (DeviceFile& file : device_files) {
        file.is_hidden_from_client = is_surely_absent(*client, file.path);
    }
    return view;
}

}  // namespace retime::doctor
