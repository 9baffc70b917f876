// Locks that the kernel releases when we die.
#pragma once

#include <optional>
#include <vector>

#include "retime/os/descriptor.hpp"
#include "retime/os/file.hpp"

namespace retime::os {

// flock on the folder itself, so that taking it leaves nothing on disk. Nothing if it is held.
std::optional<Descriptor> lock_folder(const Path& folder);

// The fcntl lock that the BOINC client takes. Nothing if it is held.
std::optional<Descriptor> lock_file(const Path& path);

// The pid that holds that lock; 0 if it is in a pid namespace that we cannot see. Closing any
// descriptor of a file drops our own lock on it, so never ask while holding one.
std::optional<int> lock_holder(const Path& path);

// A process's way to show others that it lives, and when it last did its work, with nothing written
// to disk: a shared lock on one byte of the folder, whose position spells the two numbers.
struct Heartbeat {
    int pid = 0;
    WallTime time{};  // in whole seconds
};

// It shows for as long as the descriptor is open, and hinders nobody.
Descriptor show_heartbeat(const Path& folder, Heartbeat heartbeat);

// None if the folder cannot be read.
std::vector<Heartbeat> heartbeats_on(const Path& folder);

}  // namespace retime::os
