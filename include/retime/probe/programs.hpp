// Runs the probe programs. A driver that hangs or crashes costs one card its figure, and no more.
#pragma once

#include "retime/os/child.hpp"
#include "retime/probe/prober.hpp"

namespace retime::probe {

class Programs : public Prober {
public:
    // An empty `folder` stands for the one that they were installed in.
    Programs(os::Path folder, Seconds timeout) : folder_(std::move(folder)), timeout_(timeout) {}

    DeviceList list(const ClientEnvironment& environment) override;

    // All at once, except that one card is never measured twice at the same time.
    std::vector<Measurement> measure(const std::vector<Device>& devices,
                                     const ClientEnvironment& environment) override;

private:
    os::Path program(Backend backend) const;
    os::Command command(Backend backend, std::vector<std::string> arguments,
                        const ClientEnvironment& environment) const;

    os::Path folder_;
    Seconds timeout_;
};

// Whether a GPU driver reads the environment variable of this name.
bool steers_a_driver(std::string_view name);

}  // namespace retime::probe
