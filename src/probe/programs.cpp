#include "retime/probe/programs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <numeric>

#include "protocol.hpp"
#include "retime/model/error.hpp"
#include "retime/model/text.hpp"
#include "retime/os/process.hpp"
#include "retime/probe/identity.hpp"

namespace retime::probe {
namespace {

std::string program_name(Backend backend) {
    return fmt::format("boinc-retime-probe-{}", to_string(backend));
}

using Variables = std::map<std::string, std::string>;

Variables variables_in(const std::vector<std::string>& environment) {
    Variables variables;
    for (std::string_view entry : environment) {
        const std::string_view name = take_until(entry, '=');
        variables.emplace(name, entry);
    }
    return variables;
}

Variables own_variables() {
    Variables variables = variables_in(os::own_environment());
    // The folder's owner can read a child's environment, so root's own stays behind.
    if (os::has_set_root_aside()) {
        std::erase_if(variables, [](const auto& entry) { return !steers_a_driver(entry.first); });
        variables["PATH"] = "/usr/local/bin:/usr/bin:/bin";
        variables["HOME"] = os::home_of(os::acting_credentials().user).value_or("/tmp");
    }
    return variables;
}

// A program that cannot reach NVIDIA's MPS runs without it, silently. Our units have a /tmp of
// their own, so the way to its pipes is through the client's view of the files.
void join_clients_mps(Variables& variables, const os::Path& clients_root) {
    const std::string name = "CUDA_MPS_PIPE_DIRECTORY";
    const os::Path ours = variables.contains(name) ? variables[name] : "/tmp/nvidia-mps";
    const os::Path theirs = clients_root / ours.relative_path();
    std::error_code unseen;
    if (ours.is_absolute() && std::filesystem::is_directory(theirs, unseen) &&
        !std::filesystem::equivalent(ours, theirs, unseen)) {
        variables[name] = theirs;
    }
}

std::vector<std::string> probe_environment(const ClientEnvironment& client) {
    Variables ours = own_variables();
    // Ours could only hide the client's cards. But a MIG slice can be chosen in no other way.
    if (const auto visible = ours.find("CUDA_VISIBLE_DEVICES");
        visible != ours.end() &&
        (!client.variables.empty() || !contains(visible->second, "MIG-"))) {
        ours.erase(visible);
    }
    Variables variables = variables_in(client.variables);
    variables.merge(ours);
    if (!client.root.empty()) join_clients_mps(variables, client.root);

    std::vector<std::string> environment;
    environment.reserve(variables.size());
    for (const auto& [name, value] : variables)
        environment.push_back(fmt::format("{}={}", name, value));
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
            .environment = probe_environment(environment),
            .kill_on_exit = true,
            .extra_groups = environment.groups};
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
        std::vector<std::size_t> round;
        std::vector<os::Command> commands;
        waiting.remove_if([&](std::size_t i) {
            const Device& device = devices[i];
            const auto is_in_the_way = [&](std::size_t k) {
                return may_share_a_card(devices[k], device);
            };
            if (std::ranges::any_of(round, is_in_the_way)) return false;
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
