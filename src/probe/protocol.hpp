// Reads what a probe program printed; docs/probe.md has the format.
#pragma once

#include "retime/os/child.hpp"
#include "retime/probe/device.hpp"

namespace retime::probe {

void add_listing(const os::Outcome& outcome, Backend backend, DeviceList& device_list);
Measurement read_measurement(const os::Outcome& outcome, const Device& device);

}  // namespace retime::probe
