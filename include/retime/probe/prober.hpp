// Lists and measures the host's GPUs. The real one is Programs; tests have a fake.
#pragma once

#include <sys/types.h>

#include "retime/os/file.hpp"
#include "retime/probe/device.hpp"

namespace retime::probe {

// What a probe needs of a running client, to see the cards as that client does.
struct ClientEnvironment {
    std::vector<std::string> variables;
    std::vector<gid_t> groups;
    os::Path root;  // its file system, as /proc shows it
};

class Prober {
public:
    virtual ~Prober() = default;

    // Runs no kernel, and so is safe beside running tasks.
    virtual DeviceList list(const ClientEnvironment& environment) = 0;

    // Gives one measurement for each device. The cards must be idle.
    virtual std::vector<Measurement> measure(const std::vector<Device>& devices,
                                             const ClientEnvironment& environment) = 0;
};

}  // namespace retime::probe
