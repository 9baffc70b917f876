// What /proc says about a process. A fact that we may not see, or that has gone, is absent.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "retime/model/journal.hpp"
#include "retime/os/descriptor.hpp"
#include "retime/os/identity.hpp"

namespace retime::os {

class Process {
public:
    // Nothing for a process that has exited, reaped or not.
    static std::optional<Process> find(int pid);
    static std::vector<Process> all();
    static Process self();

    const ProcessId& id() const { return id_; }
    int parent() const { return parent_; }
    const std::string& name() const { return name_; }
    WallTime started() const;
    bool is_alive() const;

    // As it was when it was found: by SIGSTOP, Ctrl-Z or a debugger.
    bool is_stopped() const { return is_stopped_; }

    std::optional<Path> program() const;
    bool program_contains(std::string_view text) const;
    std::optional<Path> folder() const;
    bool works_in(const FileStatus& folder) const;
    std::vector<std::string> arguments() const;
    std::vector<std::string> environment() const;
    std::optional<Credentials> credentials() const;

    // How to start it again as it runs now.
    std::optional<LaunchSpec> launch() const;

    // Its place in systemd's tree, such as "/system.slice/boinc-client.service".
    std::string control_group() const;

    bool is_first_in_its_namespace() const;
    bool shares_our_namespace(std::string_view kind) const;
    bool shares_namespace(std::string_view kind, const Process& other) const;
    bool shares_our_root() const;
    Descriptor open_namespace(std::string_view kind) const;

    // By a limit that its children inherit: no new privileges, seccomp, or fewer capabilities.
    bool is_more_confined_than(const Process& other) const;

    std::vector<int> listening_ports() const;

private:
    Process() = default;
    Path entry(std::string_view name) const;
    std::string status_field(std::string_view key) const;

    ProcessId id_;
    int parent_ = 0;
    std::string name_;
    long long start_ticks_ = 0;
    bool is_stopped_ = false;
};

bool is_from_this_boot(const ProcessId& id);

}  // namespace retime::os
