// What the probe programs report: the devices that they see, and how fast each is.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "retime/model/card.hpp"

namespace retime::probe {

enum class Backend { cuda, opencl };
inline constexpr std::array all_backends{Backend::cuda, Backend::opencl};

std::string_view to_string(Backend backend);

struct Device {
    Backend backend = Backend::cuda;
    int index = 0;     // the CUDA ordinal, or the place in OpenCL's list
    std::string name;  // as BOINC would record it
    std::optional<Vendor> vendor;
    bool is_cpu = false;
    int platform = 0;
    std::string pci;
    std::string uuid;
    std::optional<int> smi_index;
    bool pci_has_domain = true;  // without it, the address begins 0000 whatever the truth
};

struct DeviceList {
    std::vector<Device> devices;
    std::map<Backend, std::string> failures;
};

struct Measurement {
    std::optional<Speed> speed;
    std::string failure;
};

}  // namespace retime::probe
