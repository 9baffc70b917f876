// Why the client does not see a card that a shell can see.
#include <fmt/core.h>
#include <sys/stat.h>

#include "checks.hpp"
#include "retime/model/text.hpp"
#include "retime/probe/programs.hpp"

namespace retime::doctor {
namespace {

struct Cause {
    std::string name;
    std::string evidence;
    std::string remedy;
};

// Those of the platform that has the most, since one card can appear under two.
std::vector<std::string> listed_names(const probe::DeviceList& device_list, Vendor vendor,
                                      probe::Backend backend) {
    std::map<int, std::vector<std::string>> by_platform{{0, {}}};
    for (const probe::Device& device : device_list.devices) {
        if (device.backend == backend && device.vendor == vendor && !device.is_cpu) {
            by_platform[device.platform].push_back(device.name);
        }
    }
    return std::ranges::max_element(by_platform, {},
                                    [](const auto& entry) { return entry.second.size(); })
        ->second;
}

std::vector<std::string> detected_names(const std::vector<Card>& cards, Vendor vendor,
                                        probe::Backend backend) {
    std::vector<std::string> names;
    for (const Card& card : cards) {
        const bool has_it = backend == probe::Backend::cuda ? card.capability > 0 : card.has_opencl;
        if (card.id.vendor == vendor && has_it && !card.same_as) names.push_back(card.name);
    }
    return names;
}

std::map<std::string, std::string> driver_variables(const std::vector<std::string>& environment) {
    std::map<std::string, std::string> variables;
    for (std::string_view entry : environment) {
        const std::string_view name = take_until(entry, '=');
        if (probe::steers_a_driver(name)) variables.emplace(name, entry);
    }
    return variables;
}

// Tries the causes from the surest to the most circumstantial.
class CauseFinder {
public:
    CauseFinder(const DoctorInput& input, Vendor vendor, probe::Backend backend)
        : shell_(input.shell),
          client_(input.client),
          detection_(input.files.detection),
          backend_(backend),
          files_(input.shell.device_files) {
        std::erase_if(files_, [&](const DeviceFile& file) {
            const std::string name = file.path.filename();
            return name.starts_with("nvidia") != (vendor == Vendor::nvidia) ||
                   (name == "kfd" && vendor != Vendor::amd);
        });
    }

    Cause find_cause() const {
        for (const auto check : {&CauseFinder::sandbox, &CauseFinder::access,
                                 &CauseFinder::hiding_variable, &CauseFinder::missing_library,
                                 &CauseFinder::late_driver, &CauseFinder::other_variable}) {
            if (auto cause = (this->*check)()) return std::move(*cause);
        }
        return {"a driver that was not ready when the client started",
                "no fault shows in the client's groups, environment or device files", restart};
    }

private:
    static constexpr const char* restart =
        "restart BOINC; if this comes back at each boot, make its service wait for the driver";

    std::optional<Cause> sandbox() const {
        const auto file =
            std::ranges::find_first_of(files_, client_.hidden_device_files, {}, &DeviceFile::path);
        if (file == files_.end()) return std::nullopt;
        return Cause{"the service's sandbox",
                     fmt::format("{} is not in the client's /dev", file->path.native()),
                     "set PrivateDevices=no with `sudo systemctl edit boinc-client`, or pass the "
                     "devices to its "
                     "container; then restart BOINC"};
    }

    std::optional<Cause> access() const {
        const os::Credentials& user = client_.user;
        for (const DeviceFile& file : files_) {
            const os::FileStatus& node = file.status;
            const auto allows = [&](mode_t bits) { return (node.permissions & bits) == bits; };
            const bool is_member =
                user.group == node.group || std::ranges::count(user.groups, node.group) > 0;
            const bool may_use =
                user.user == 0 || allows(user.user == node.owner ? S_IRUSR | S_IWUSR
                                         : is_member             ? S_IRGRP | S_IWGRP
                                                                 : S_IROTH | S_IWOTH);
            if (may_use) continue;
            const std::string& name = client_.user_name;
            const std::string& group = file.group_name;
            const auto mode = fmt::format("{} has mode {:03o} and group {}", file.path.native(),
                                          node.permissions, group);
            if (node.group == 0 || !allows(S_IRGRP | S_IWGRP)) {
                return Cause{
                    "the permissions of a device file",
                    fmt::format("{}, so {} cannot open it", mode, name),
                    "give the file mode 660 and a group of the client's, with a udev rule; then "
                    "restart BOINC"};
            }
            const bool has_joined =
                std::ranges::count(client_.groups_at_next_start, node.group) > 0;
            return Cause{"a missing group", fmt::format("{}, which the client is not in", mode),
                         has_joined
                             ? fmt::format("restart BOINC: {} has joined that group since", name)
                             : fmt::format("run `sudo usermod -aG {} {}`, then restart BOINC",
                                           shell_word(group), shell_word(name))};
        }
        return std::nullopt;
    }

    // The first variable that passes `matters` and that the two environments disagree on.
    template <class Filter>
    std::optional<Cause> variable(Filter matters) const {
        if (!client_.environment) return std::nullopt;
        const auto ours = driver_variables(shell_.environment);
        const auto theirs = driver_variables(*client_.environment);
        const auto setting = [](const auto& variables, const std::string& name) {
            const auto found = variables.find(name);
            return found == variables.end() ? "no " + name
                                            : fmt::format("{}={}", name, found->second);
        };
        auto both = theirs;
        both.insert(ours.begin(), ours.end());
        for (const auto& entry : both) {
            const std::string& name = entry.first;
            if (!matters(name, theirs.contains(name)) ||
                setting(ours, name) == setting(theirs, name))
                continue;
            return Cause{"the client's environment",
                         fmt::format("the client has {}, and this shell has {}",
                                     setting(theirs, name), setting(ours, name)),
                         fmt::format("give the client this shell's {}, with `sudo systemctl edit "
                                     "boinc-client` if BOINC is a "
                                     "service; then restart BOINC",
                                     name)};
        }
        return std::nullopt;
    }

    std::optional<Cause> hiding_variable() const {
        return variable([](std::string_view name, bool is_set_for_client) {
            return is_set_for_client &&
                   (name.ends_with("_VISIBLE_DEVICES") || name == "GPU_DEVICE_ORDINAL");
        });
    }

    std::optional<Cause> other_variable() const {
        return variable(
            [](std::string_view name, bool) { return !name.ends_with("_VISIBLE_DEVICES"); });
    }

    // CUDA programs load libcuda.so.1. The client asks for the name without the number.
    std::optional<Cause> missing_library() const {
        const std::string library =
            backend_ == probe::Backend::cuda ? "libcuda.so" : "libOpenCL.so";
        const auto warning =
            std::ranges::find_if(detection_.warnings, [&](const std::string& text) {
                return contains(text, library) && contains(text, "cannot open");
            });
        if (warning == detection_.warnings.end()) return std::nullopt;
        const auto is_path = [](std::string_view name, bool) { return name == "LD_LIBRARY_PATH"; };
        if (driver_variables(shell_.environment).contains("LD_LIBRARY_PATH")) {
            if (auto cause = variable(is_path)) return cause;
        }
        return Cause{"a missing " + library, "the client noted: " + *warning,
                     fmt::format("install the driver's package that has {0}, or link that name to "
                                 "{0}.1 and run `sudo ldconfig`; then restart BOINC",
                                 library)};
    }

    std::optional<Cause> late_driver() const {
        for (const DeviceFile& file : files_) {
            const WallTime made = file.status.changed();
            if (!detection_.at || made <= *detection_.at) continue;
            return Cause{"a driver that loaded after the client had started",
                         fmt::format("{} appeared or changed {} after the client looked for cards",
                                     file.path.native(), duration_text(made - *detection_.at)),
                         restart};
        }
        return std::nullopt;
    }

    const ShellGpus& shell_;
    const ClientGpus& client_;
    const boinc::CardDetection& detection_;
    probe::Backend backend_;
    std::vector<DeviceFile> files_;
};

}  // namespace

void check_unseen_cards(const DoctorInput& input, Findings& findings) {
    if (input.files.config.no_gpus || input.client.was_started_with_no_gpus) return;
    for (const Vendor vendor : all_vendors) {
        for (const probe::Backend backend : probe::all_backends) {
            if (backend == probe::Backend::opencl && input.files.config.no_opencl) continue;
            const auto ours = listed_names(input.shell.device_list, vendor, backend);
            const auto theirs = detected_names(input.host().cards, vendor, backend);
            if (ours.size() <= theirs.size()) continue;
            Cause cause = CauseFinder{input, vendor, backend}.find_cause();
            findings.push_back(
                {FindingCode::card_not_seen_by_client,
                 Severity::error,
                 fmt::format("{} shows {} from here, and the client found {}. A card that it "
                             "missed gets no tasks. The likely cause is {}",
                             backend == probe::Backend::cuda ? "CUDA" : "OpenCL",
                             count_of(ours.size(), fmt::format("{} card", to_string(vendor))),
                             theirs.size(), cause.name),
                 std::move(cause.remedy),
                 {"the probe sees " + listed(ours),
                  "the client saw " + (theirs.empty() ? "none" : listed(theirs)),
                  std::move(cause.evidence)}});
            break;
        }
    }
}

}  // namespace retime::doctor
