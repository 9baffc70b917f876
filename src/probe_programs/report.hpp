// What a probe program tells its parent. docs/probe.md describes each field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace retime::probe_programs {

struct Device {
    unsigned index = 0;
    std::string name;
    std::optional<std::string> board_name;
    std::string vendor;
    std::string kind;
    std::string platform;
    unsigned platform_index = 0;
    std::string driver;
    std::optional<std::string> pci;
    bool pci_has_domain = false;  // without it, the address begins 0000 whatever the truth
    std::optional<std::string> uuid;
    std::optional<unsigned> smi_index;
    std::uint64_t memory_bytes = 0;
};

// Rates are in operations or bytes per second.
struct KernelResult {
    double rate = 0;
    double noise = 0;
    unsigned samples = 0;
    std::optional<double> peak;
};

// A warning means that the figures may not be the card's own speed. A note only informs.
struct Messages {
    std::vector<std::string> warnings;
    std::vector<std::string> notes;
};

struct Measurement {
    std::optional<KernelResult> fp32;
    std::optional<KernelResult> fp64;
    std::optional<KernelResult> memory;
    Messages messages;
};

struct Listing {
    std::vector<Device> devices;
    std::optional<std::string> error;
};

struct Report {
    std::optional<Device> device;
    Measurement measurement;
    std::optional<std::string> error;
};

// In the form 0000:01:00.
std::string pci_address(unsigned domain, unsigned bus, unsigned device);

// One line of JSON, in ASCII whatever bytes a driver supplied.
std::string to_json(const std::string& backend, const Listing& listing);
std::string to_json(const std::string& backend, const Report& report);

}  // namespace retime::probe_programs
