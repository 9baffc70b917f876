#include "retime/probe/programs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <numeric>
#include <set>

#include "protocol.hpp"
#include "retime/model/error.hpp"
#include "retime/os/process.hpp"

namespace retime::probe {
namespace {

std::string program_name(Backend backend) {
    return fmt::format("boinc-retime-probe-{}", to_string(backend));
}

std::vector<std::string> probe_environment(const std::vector<std::string>& client_environment) {
    std::map<std::string, std::string> variables;
    const auto name_of = [](const std::string& entry) { return entry.substr(0, entry.find('=')); };
    // The folder's owner can read a child's environment, so root's own stays behind.
    const bool for_another_user = os::has_set_root_aside();
    for (const std::string& entry : os::own_environment()) {
        if (!for_another_user || steers_a_driver(name_of(entry))) variables[name_of(entry)] = entry;
    }
    if (for_another_user) {
        variables["PATH"] = "PATH=/usr/local/bin:/usr/bin:/bin";
        variables["HOME"] = "HOME=" + os::home_of(os::acting_credentials().user).value_or("/tmp");
    }
    for (const std::string& entry : client_environment) variables[name_of(entry)] = entry;
    // NVIDIA's cards are matched by address, so hiding some could only lose them.
    variables.erase("CUDA_VISIBLE_DEVICES");

    std::vector<std::string> environment;
    environment.reserve(variables.size());
    for (auto& [name, entry] : variables) environment.push_back(std::move(entry));
    return environment;
}

std::vector<os::Outcome> run_together(const std::vector<os::Command>& commands, Seconds timeout) {
    std::vector<os::Outcome> outcomes(commands.size());
    std::map<std::size_t, os::Child> children;
    for (std::size_t i = 0; i < commands.size(); ++i) {
        try {
            children.try_emplace(i, commands[i]);
        } catch (const Error& error) {
            outcomes[i] = {.ending = "did not run", .errors = error.what()};
        }
    }
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    for (auto& [i, child] : children) {
        outcomes[i] = child.finish(deadline - std::chrono::steady_clock::now());
    }
    return outcomes;
}

bool is_installed(const os::Path& program) {
    const os::AsRoot root;  // the owner may not be able to enter the folder
    return os::name_exists(program);
}

// Beside this program in a build tree, else where they were installed.
os::Path default_program_folder() {
    os::Path beside = os::Process::self().program().value_or("").parent_path();
    if (is_installed(beside / program_name(Backend::opencl))) return beside;
    return (beside / RETIME_PROBE_DIR_FROM_BIN).lexically_normal();
}

}  // namespace

bool steers_a_driver(std::string_view name) {
    constexpr std::string_view prefixes[] = {"CUDA_",    "OCL_",           "OPENCL_", "POCL_",
                                             "ROCR_",    "HIP_",           "HSA_",    "GPU_",
                                             "RUSTICL_", "LD_LIBRARY_PATH"};
    return std::ranges::any_of(prefixes,
                               [&](std::string_view prefix) { return name.starts_with(prefix); });
}

os::Path Programs::program(Backend backend) const {
    return (folder_.empty() ? default_program_folder() : folder_) / program_name(backend);
}

os::Command Programs::command(Backend backend, std::vector<std::string> arguments,
                              const ClientEnvironment& environment) const {
    arguments.insert(arguments.begin(), program(backend));
    return {.arguments = std::move(arguments),
            .environment = probe_environment(environment.variables),
            .kill_on_exit = true};
}

DeviceList Programs::list(const ClientEnvironment& environment) {
    DeviceList device_list;
    std::vector<Backend> backends;
    std::vector<os::Command> commands;
    for (const Backend backend : all_backends) {
        if (is_installed(program(backend))) {
            backends.push_back(backend);
            commands.push_back(command(backend, {"--list"}, environment));
        } else {
            device_list.failures[backend] =
                fmt::format("{} is not installed", program_name(backend));
        }
    }
    const auto outcomes = run_together(commands, timeout_);
    for (std::size_t i = 0; i < backends.size(); ++i) {
        add_listing(outcomes[i], backends[i], device_list);
    }
    return device_list;
}

std::vector<Measurement> Programs::measure(const std::vector<Device>& devices,
                                           const ClientEnvironment& environment) {
    std::vector<Measurement> measurements(devices.size());
    std::list<std::size_t> waiting(devices.size());
    std::iota(waiting.begin(), waiting.end(), 0);
    while (!waiting.empty()) {
        std::set<std::string> busy;
        std::vector<std::size_t> round;
        std::vector<os::Command> commands;
        waiting.remove_if([&](std::size_t i) {
            const Device& device = devices[i];
            if (!device.pci.empty() && !busy.insert(device.pci).second) return false;
            round.push_back(i);
            commands.push_back(
                command(device.backend, {"--device", std::to_string(device.index)}, environment));
            return true;
        });
        const auto outcomes = run_together(commands, timeout_);
        for (std::size_t k = 0; k < round.size(); ++k) {
            measurements[round[k]] = read_measurement(outcomes[k], devices[round[k]]);
        }
    }
    return measurements;
}

}  // namespace retime::probe
