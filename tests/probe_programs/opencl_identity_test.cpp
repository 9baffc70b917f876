// Lists the devices of imaginary drivers. The four query functions here take the place of
// libOpenCL's.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>

#include "probe_programs/opencl/card.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): OpenCL's names
struct _cl_device_id {
    std::map<cl_device_info, std::string> answers;  // as bytes
};

struct _cl_platform_id {
    std::string name;
    std::vector<_cl_device_id> devices;
};
// NOLINTEND(bugprone-reserved-identifier)

namespace {

std::vector<_cl_platform_id> installed;

template <typename Object>
void give_handles(std::vector<Object>& objects, cl_uint room, Object** handles, cl_uint* count) {
    if (count) *count = static_cast<cl_uint>(objects.size());
    for (cl_uint position = 0; position < room; ++position) handles[position] = &objects[position];
}

cl_int give_bytes(const std::string& bytes, std::size_t room, void* answer, std::size_t* size) {
    if (size) *size = bytes.size();
    if (!answer) return CL_SUCCESS;
    if (room < bytes.size()) return CL_INVALID_VALUE;
    std::copy(bytes.begin(), bytes.end(), static_cast<char*>(answer));
    return CL_SUCCESS;
}

template <typename Value>
std::string bytes_of(const Value& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

cl_int clGetPlatformIDs(cl_uint entries, cl_platform_id* platforms, cl_uint* num_platforms) {
    give_handles(installed, entries, platforms, num_platforms);
    return installed.empty() ? CL_PLATFORM_NOT_FOUND_KHR : CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info, std::size_t size, void* value,
                         std::size_t* size_ret) {
    return give_bytes(platform->name + '\0', size, value, size_ret);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type, cl_uint entries,
                      cl_device_id* devices, cl_uint* num_devices) {
    give_handles(platform->devices, entries, devices, num_devices);
    return platform->devices.empty() ? CL_DEVICE_NOT_FOUND : CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, std::size_t size, void* value,
                       std::size_t* size_ret) {
    if (!device->answers.contains(name)) return CL_INVALID_VALUE;
    return give_bytes(device->answers.at(name), size, value, size_ret);
}

namespace retime::probe_programs {
namespace {

_cl_device_id gt_430() {
    return {{{CL_DEVICE_NAME, "GeForce GT 430"},
             {CL_DEVICE_VENDOR, "NVIDIA Corporation"},
             {CL_DEVICE_EXTENSIONS, "cl_khr_fp64 cl_nv_device_attribute_query "},
             {0x4008, bytes_of(2)},
             {0x4009, bytes_of(0)},
             {CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, bytes_of(2)},
             {CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, bytes_of(1)},
             {CL_DEVICE_MAX_COMPUTE_UNITS, bytes_of(2)},
             {CL_DEVICE_MAX_CLOCK_FREQUENCY, bytes_of(1400)},
             {CL_DEVICE_MAX_WORK_GROUP_SIZE, bytes_of(std::size_t{1024})},
             {CL_DEVICE_GLOBAL_MEM_SIZE, bytes_of(cl_ulong{1} << 30)},
             {CL_DEVICE_MAX_MEM_ALLOC_SIZE, bytes_of(cl_ulong{1} << 28)}}};
}

_cl_device_id radeon_under_amd() {
    std::string topology = bytes_of(1) + std::string(20, '\0');
    topology[21] = '\xc3';
    return {{{CL_DEVICE_NAME, "gfx1030"},
             {CL_DEVICE_VENDOR, "Advanced Micro Devices, Inc."},
             {CL_DEVICE_EXTENSIONS, "cl_amd_device_attribute_query"},
             {0x4037, topology},
             {CL_DEVICE_BOARD_NAME_AMD, "Radeon RX 6800"}}};
}

_cl_device_id radeon_under_mesa() {
    return {{{CL_DEVICE_NAME, "  AMD Radeon RX 6800 "},
             {CL_DEVICE_VENDOR, "AMD"},
             {CL_DEVICE_EXTENSIONS, "cl_khr_icd cl_khr_pci_bus_info"},
             {0x410F, bytes_of(std::array{0, 0xc3, 0, 0})}}};
}

TEST(OpenclIdentity, EveryVendorsAddressIsRead) {
    installed = {
        {"NVIDIA CUDA", {gt_430()}},
        {"Clover", {}},
        {"AMD APP", {radeon_under_amd()}},
        {"rusticl", {radeon_under_mesa(), {{{CL_DEVICE_VENDOR, "Intel(R) Corporation"}}}}}};
    std::vector<std::string> rows;
    for (const Device& device : make_backend()->devices()) {
        rows.push_back(std::to_string(device.index) + '|' + std::to_string(device.platform_index) +
                       '|' + device.platform + '|' + device.vendor + '|' + device.name + '|' +
                       device.board_name.value_or("") + '|' + device.pci.value_or("none"));
    }
    EXPECT_EQ(rows, (std::vector<std::string>{
                        "0|0|NVIDIA CUDA|nvidia|GeForce GT 430||0000:02:00",
                        "1|2|AMD APP|amd|gfx1030|Radeon RX 6800|0000:c3:00",
                        "2|3|rusticl|amd|AMD Radeon RX 6800||0000:c3:00",
                        "3|3|rusticl|intel|||none",
                    }));
}

TEST(OpenclIdentity, NvidiasSlotIsTheDeviceNumberAndItsDomainMayBeRefused) {
    _cl_device_id card = gt_430();
    card.answers[0x4008] = bytes_of(0);
    card.answers[0x4009] = bytes_of(5);
    installed = {{"NVIDIA CUDA", {card, card}}};
    installed[0].devices[1].answers[0x4009] = bytes_of(0x1e);
    installed[0].devices[1].answers[0x400A] = bytes_of(2);

    const std::vector<Device> devices = make_backend()->devices();
    EXPECT_EQ(devices.at(0).pci, "0000:00:05");
    EXPECT_FALSE(devices.at(0).pci_has_domain);
    EXPECT_EQ(devices.at(1).pci, "0002:00:1e");
    EXPECT_TRUE(devices.at(1).pci_has_domain);
}

TEST(OpenclIdentity, Gt430GetsAGpusLayoutAndItsNominalPeak) {
    _cl_device_id card = gt_430();
    const DeviceLimits limits = limits_of(&card, choose_layout(&card));
    EXPECT_EQ(limits.fp32_lanes, 256U);
    EXPECT_EQ(limits.fp64_lanes, 256U);
    EXPECT_EQ(limits.spare_bytes, 256U << 20);
    EXPECT_EQ(limits.peaks.fp32, 268.8e9);
    EXPECT_EQ(limits.peaks.fp64, 22.4e9);
}

TEST(OpenclIdentity, NothingUnknownIsGuessed) {
    _cl_device_id card = radeon_under_mesa();
    const DeviceLimits limits = limits_of(&card, choose_layout(&card));
    EXPECT_EQ(limits.fp64_lanes, 0U);
    EXPECT_FALSE(limits.peaks.fp32);
}

}  // namespace
}  // namespace retime::probe_programs
