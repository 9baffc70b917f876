// The cards as a shell sees them and as the client saw them. Gathering these is the only I/O that
// a diagnosis needs beyond the data folder.
#pragma once

#include "retime/boinc/data_dir_files.hpp"
#include "retime/model/journal.hpp"
#include "retime/os/identity.hpp"
#include "retime/probe/device.hpp"

namespace retime::doctor {

struct DeviceFile {
    os::Path path;
    os::FileStatus status;
    std::string group_name;
};

// For whoever runs us.
struct ShellGpus {
    std::vector<DeviceFile> device_files;
    probe::DeviceList device_list;
    std::vector<std::string> environment;
};

// What decides which cards the client can see.
struct ClientGpus {
    os::Credentials user;
    std::string user_name;
    std::vector<gid_t> groups_at_next_start;
    std::optional<std::vector<std::string>> environment;  // if it runs, and we may read it
    std::vector<os::Path> hidden_device_files;            // not in its /dev
    bool was_started_with_no_gpus = false;
};

// Call this before the cards are listed, which may create some.
std::vector<DeviceFile> gpu_device_files();

ClientGpus read_client_gpus(const os::Path& data_dir, const std::optional<ProcessId>& client,
                            const ShellGpus& shell);

}  // namespace retime::doctor
