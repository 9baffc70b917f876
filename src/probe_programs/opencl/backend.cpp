// Lists the devices that OpenCL can reach.
#include "probe_programs/backend.hpp"

#include <array>
#include <cstring>

#include "probe_programs/opencl/api.hpp"
#include "probe_programs/opencl/card.hpp"

namespace retime::probe_programs {
namespace {

// Queries that older headers lack.
constexpr cl_device_info pci_bus_info_khr = 0x410F;
constexpr cl_device_info pci_bus_nv = 0x4008;
constexpr cl_device_info pci_slot_nv = 0x4009;
constexpr cl_device_info pci_domain_nv = 0x400A;
constexpr cl_device_info topology_amd = 0x4037;

struct TopologyAmd {
    static constexpr cl_uint pcie = 1;
    cl_uint type;
    std::array<cl_uchar, 17> unused;
    cl_uchar bus;
    cl_uchar device;
    cl_uchar function;
};

struct Entry {
    cl_platform_id platform;
    unsigned platform_index;
    cl_device_id device;
};

std::vector<cl_platform_id> platforms() {
    cl_uint count = 0;
    const cl_int status = clGetPlatformIDs(0, nullptr, &count);
    if (status != CL_PLATFORM_NOT_FOUND_KHR) check_status(status, "list the OpenCL platforms");
    if (count == 0) throw std::runtime_error("no OpenCL driver is installed");
    std::vector<cl_platform_id> found(count);
    check_status(clGetPlatformIDs(count, found.data(), nullptr), "list the OpenCL platforms");
    return found;
}

// A platform that fails has no devices, so that it does not hide the others.
std::vector<cl_device_id> devices_of(cl_platform_id platform) {
    constexpr cl_device_type types = CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU;
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, types, 0, nullptr, &count) != CL_SUCCESS) return {};
    std::vector<cl_device_id> found(count);
    if (clGetDeviceIDs(platform, types, count, found.data(), nullptr) != CL_SUCCESS) return {};
    return found;
}

std::vector<Entry> entries() {
    std::vector<Entry> found;
    unsigned platform_index = 0;
    for (cl_platform_id platform : platforms()) {
        for (cl_device_id device : devices_of(platform)) {
            found.push_back({platform, platform_index, device});
        }
        ++platform_index;
    }
    return found;
}

// By the vendor's name, as BOINC does it. A CPU must not pass for its maker's GPU.
std::string vendor_of(cl_device_id device) {
    if (is_cpu(device)) return "other";
    const std::string name = device_text(device, CL_DEVICE_VENDOR);
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    if (has("NVIDIA")) return "nvidia";
    if (has("ATI") || has("AMD") || has("Advanced Micro Devices, Inc.")) return "amd";
    return strcasestr(name.c_str(), "intel") != nullptr ? "intel" : "other";
}

struct Address {
    std::optional<std::string> text;
    bool has_domain = false;
};

Address pci_address_of(cl_device_id device) {
    if (has_extension(device, "cl_khr_pci_bus_info")) {
        if (const auto info = device_value<std::array<cl_uint, 4>>(device, pci_bus_info_khr)) {
            const auto [domain, bus, slot, function] = *info;
            return {pci_address(domain, bus, slot), true};
        }
    }
    if (has_extension(device, "cl_nv_device_attribute_query")) {
        const auto domain = device_value<cl_uint>(device, pci_domain_nv);  // old drivers refuse
        const auto bus = device_value<cl_uint>(device, pci_bus_nv);
        const auto slot = device_value<cl_uint>(device, pci_slot_nv);
        if (bus && slot) return {pci_address(domain.value_or(0), *bus, *slot), domain.has_value()};
    }
    if (has_extension(device, "cl_amd_device_attribute_query")) {
        const auto topology = device_value<TopologyAmd>(device, topology_amd);
        if (topology && topology->type == TopologyAmd::pcie) {
            return {pci_address(0, topology->bus, topology->device), false};
        }
    }
    return {};
}

// AMD's device name is the chip's, such as gfx1030.
std::optional<std::string> board_name_of(cl_device_id device) {
    if (!has_extension(device, "cl_amd_device_attribute_query")) return std::nullopt;
    std::string name = device_text(device, CL_DEVICE_BOARD_NAME_AMD);
    if (name.empty()) return std::nullopt;
    return name;
}

class OpenclBackend final : public Backend {
public:
    std::string name() const override { return "opencl"; }

    std::vector<Device> devices() override {
        std::vector<Device> found;
        for (const auto& [platform, platform_index, device] : entries()) {
            const Address address = pci_address_of(device);
            found.push_back({
                .index = static_cast<unsigned>(found.size()),
                .name = device_text(device, CL_DEVICE_NAME),
                .board_name = board_name_of(device),
                .vendor = vendor_of(device),
                .kind = is_cpu(device) ? "cpu" : "gpu",
                .platform = platform_name(platform),
                .platform_index = platform_index,
                .driver = device_text(device, CL_DRIVER_VERSION),
                .pci = address.text,
                .pci_has_domain = address.has_domain,
                .memory_bytes =
                    device_value<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE).value_or(0),
            });
        }
        return found;
    }

    std::unique_ptr<Card> open(unsigned index) override {
        const Entry entry = entries().at(index);
        return open_opencl_card(entry.platform, entry.device, choose_layout(entry.device));
    }
};

}  // namespace

std::unique_ptr<Backend> make_backend() {
    return std::make_unique<OpenclBackend>();
}

}  // namespace retime::probe_programs
