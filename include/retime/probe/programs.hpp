// Runs the probe programs. A driver that hangs or crashes costs one card its figure, and no more.
#pragma once

#include "retime/os/child.hpp"
#include "retime/probe/device.hpp"

namespace retime::probe {

class Programs {
public:
    // They see the cards as the client does if they are given its environment.
    Programs(os::Path folder, Seconds timeout, const std::vector<std::string>& client_environment);

    // Runs no kernel, and so is safe beside running tasks.
    DeviceList list() const;

    // All at once, except that one card is never measured twice at the same time.
    std::vector<Measurement> measure(const std::vector<Device>& devices) const;

private:
    os::Command command(Backend backend, std::vector<std::string> arguments) const;

    os::Path folder_;
    Seconds timeout_;
    std::vector<std::string> environment_;
};

// Whether a GPU driver reads the environment variable of this name.
bool steers_a_driver(std::string_view name);

// Beside this program in a build tree, else where they were installed.
os::Path default_program_folder();

}  // namespace retime::probe
