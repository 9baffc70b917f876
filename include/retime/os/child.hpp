// Running other programs. None inherits our descriptors, terminal or, unless asked, privileges.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "retime/model/journal.hpp"
#include "retime/os/descriptor.hpp"
#include "retime/os/identity.hpp"

namespace retime::os {

struct Command {
    std::vector<std::string> arguments;  // the first is the program's full path
    std::vector<std::string> environment;
    bool privileged = false;    // run as whoever started us, not as the data folder's owner
    bool kill_on_exit = false;  // killed when we end or lose interest
    std::string input = {};
    std::vector<gid_t> extra_groups = {};  // beside the owner's; only root can give them
    bool is_untrusted = false;  // another user chose the program, so root does not help to reach it
};

struct Outcome {
    bool succeeded = false;
    std::string ending;  // "exited with 3", "was killed by signal 11", "did not finish in time"
    std::string output;
    std::string errors;

    // The ending, with the last line of what it complained about.
    std::string explanation() const;
};

class Child {
public:
    explicit Child(const Command& command);
    Child(const Child&) = delete;
    ~Child();

    bool has_ended();

    // Kills it if `timeout` passes first.
    Outcome finish(Seconds timeout);

private:
    void kill_group();

    int pid_ = 0;
    bool kill_on_exit_;
    std::optional<int> status_;
    Descriptor output_;
    Descriptor errors_;
};

Outcome run(const Command& command, Seconds timeout);

// Starts a program that outlives us, in `folder`, as `user`.
void launch_detached(const LaunchSpec& launch, const Path& folder, const Credentials& user);

// Becomes that program, with its arguments and environment alone.
[[noreturn]] void replace_self(const LaunchSpec& launch);

std::vector<std::string> own_environment();

// Searches the system's own folders, never PATH.
std::optional<Path> find_system_program(std::string_view name);

}  // namespace retime::os
