// The systemd unit that a process runs in, and how to ask systemctl about it.
#pragma once

#include <map>

#include "retime/os/child.hpp"
#include "retime/os/process.hpp"

namespace retime::client {

inline constexpr std::string_view system_path =
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct Unit {
    std::string name;
    bool of_user = false;
    std::map<std::string, std::string, std::less<>> properties;

    std::string_view operator[](std::string_view property) const;
};

// The service around this process, if this machine's systemd knows of one.
std::optional<Unit> service_of(const os::Process& process);

// Whether our own service ends with this run, and takes along everything that the run started.
bool kills_what_we_start(const Unit& own);

// Whether we are root in a service that would kill or confine a client of our starting, so that
// systemd has to be asked instead: see os/errand.hpp.
bool needs_errands();

os::Command systemctl(bool of_user, std::string_view verb, std::string_view unit);

}  // namespace retime::client
