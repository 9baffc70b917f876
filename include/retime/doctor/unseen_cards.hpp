// Cards that a shell can see and the client could not.
#pragma once

#include "retime/boinc/data_dir_files.hpp"
#include "retime/os/process.hpp"
#include "retime/probe/device.hpp"

namespace retime::doctor {

struct DeviceFile {
    os::Path path;
    os::FileStatus status;
    bool is_hidden_from_client = false;
};

// The host as it looks to whoever runs us.
struct ShellView {
    std::vector<DeviceFile> device_files;  // from before the listing, which may create some
    probe::DeviceList device_list;
    std::vector<std::string> environment;
};

// The host as it looked to the client.
struct ClientView {
    std::vector<Card> cards;
    std::vector<std::string> warnings;
    std::optional<WallTime> looked;  // for its cards
    os::Credentials user;
    std::vector<gid_t> groups_at_next_start;
    std::optional<std::vector<std::string>> environment;  // if it runs, and we may read it
    bool has_gpus_turned_off = false;
};

std::vector<DeviceFile> gpu_device_files();

// Also marks the device files that are not in the running client's /dev.
ClientView view_of_client(const boinc::DataDirFiles& files,
                          const std::optional<os::Process>& client,
                          std::vector<DeviceFile>& device_files);

// At most one finding for a vendor, with the likeliest cause.
Findings find_unseen_cards(const ShellView& shell, const ClientView& client);

}  // namespace retime::doctor
