// An OpenCL driver that presents PoCL's CPU devices as the GPUs listed in RIG_OPENCL_CARDS.
//
// It hands out PoCL's own objects and replaces a few entries of their dispatch table, so kernels
// really run. POCL_DEVICES must ask for one device a card.

#include <CL/cl_icd.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string_view>
#include <thread>

#include "card_list.h"

namespace {

struct Card {
    cl_uint vendor_id = 0;
    cl_uint compute_units = 0;
    cl_uint clock_mhz = 0;
    cl_ulong memory_mib = 0;
    double slowdown = 1;
    std::string name;
    cl_device_id device = nullptr;
};

std::istream& operator>>(std::istream& in, Card& card) {
    return in >> card.vendor_id >> card.compute_units >> card.clock_mhz >> card.memory_mib >>
           card.slowdown;
}

constexpr cl_uint amd_vendor_id = 0x1002;

std::vector<Card> cards;
cl_icd_dispatch pocl;

const Card* card_of(cl_device_id device) {
    const auto found = std::ranges::find(cards, device, &Card::device);
    return found == cards.end() ? nullptr : &*found;
}

/// Where the answer to a clGet...Info call goes.
struct Reply {
    size_t capacity;
    void* buffer;
    size_t* size;

    cl_int bytes(const void* data, size_t count) const {
        if (size != nullptr) *size = count;
        if (buffer == nullptr) return CL_SUCCESS;
        if (capacity < count) return CL_INVALID_VALUE;
        std::memcpy(buffer, data, count);
        return CL_SUCCESS;
    }
    cl_int text(const char* value) const { return bytes(value, std::strlen(value) + 1); }
    cl_int number(auto value) const { return bytes(&value, sizeof value); }
};

cl_int get_device_ids(cl_platform_id platform, cl_device_type type, cl_uint capacity,
                      cl_device_id* devices, cl_uint* count) {
    if ((type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)) != 0) {
        return pocl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, capacity, devices, count);
    }
    if (count != nullptr) *count = 0;
    return CL_DEVICE_NOT_FOUND;
}

cl_int get_device_info(cl_device_id device, cl_device_info what, size_t capacity, void* buffer,
                       size_t* size) {
    const Card* card = card_of(device);
    if (card == nullptr) return CL_INVALID_DEVICE;
    const Reply reply{capacity, buffer, size};
    if (card->vendor_id == amd_vendor_id) {  // as ROCm answers
        switch (what) {
            case CL_DEVICE_NAME: return reply.text("gfx1030");
            case CL_DEVICE_BOARD_NAME_AMD: return reply.text(card->name.c_str());
            case CL_DEVICE_EXTENSIONS:
                return reply.text("cl_khr_fp64 cl_amd_device_attribute_query");
            case CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD: return reply.number(cl_uint{4});
            case CL_DEVICE_SIMD_WIDTH_AMD: return reply.number(cl_uint{16});
            case CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD: return reply.number(cl_uint{1});
            case CL_DEVICE_TOPOLOGY_AMD: return CL_INVALID_VALUE;
            default: break;
        }
    }
    switch (what) {
        case CL_DEVICE_TYPE: return reply.number(cl_device_type{CL_DEVICE_TYPE_GPU});
        case CL_DEVICE_NAME: return reply.text(card->name.c_str());
        case CL_DEVICE_VENDOR_ID: return reply.number(card->vendor_id);
        case CL_DEVICE_VENDOR:
            return reply.text(card->vendor_id == amd_vendor_id ? "Advanced Micro Devices, Inc."
                                                               : "Intel(R) Corporation");
        case CL_DEVICE_MAX_COMPUTE_UNITS: return reply.number(card->compute_units);
        case CL_DEVICE_MAX_CLOCK_FREQUENCY: return reply.number(card->clock_mhz);
        case CL_DEVICE_GLOBAL_MEM_SIZE: return reply.number(card->memory_mib << 20U);
        default: return pocl.clGetDeviceInfo(device, what, capacity, buffer, size);
    }
}

// All the cards are the same CPU. A slow one pauses after each kernel, and counts the pause in the
// kernel's event, so that the host's clock and the card's agree.
struct Timing {
    cl_ulong end_ns = 0;
    cl_ulong pause_ns = 0;
};

// Far above the pause for a sampling launch. Without a limit, filling the buffer on a busy machine
// is stretched to minutes.
constexpr double longest_pause_ns = 0.5e9;

Timing timing_of(cl_event event) {
    cl_command_queue queue = nullptr;
    cl_device_id device = nullptr;
    pocl.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(void*), &queue, nullptr);
    pocl.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(void*), &device, nullptr);
    const Card* card = card_of(device);
    const double extra = card != nullptr ? std::max(0.0, card->slowdown - 1) : 0;

    cl_ulong start = 0;
    cl_ulong end = 0;
    pocl.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, nullptr);
    pocl.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr);
    const double pause_ns = std::min(static_cast<double>(end - start) * extra, longest_pause_ns);
    return {end, static_cast<cl_ulong>(pause_ns)};
}

cl_int launch_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t* offset, const size_t* threads, const size_t* group_size,
                     cl_uint awaited_count, const cl_event* awaited, cl_event* event) {
    const cl_int status = pocl.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, threads,
                                                      group_size, awaited_count, awaited, event);
    if (status == CL_SUCCESS && event != nullptr && pocl.clFinish(queue) == CL_SUCCESS) {
        std::this_thread::sleep_for(std::chrono::nanoseconds(timing_of(*event).pause_ns));
    }
    return status;
}

cl_int get_event_time(cl_event event, cl_profiling_info what, size_t capacity, void* buffer,
                      size_t* size) {
    const cl_int status = pocl.clGetEventProfilingInfo(event, what, capacity, buffer, size);
    if (status != CL_SUCCESS || what != CL_PROFILING_COMMAND_END) return status;
    const Timing timing = timing_of(event);
    return Reply{capacity, buffer, size}.number(timing.end_ns + timing.pause_ns);
}

/// Returns PoCL's platform in disguise, or null if PoCL is missing or has the wrong devices.
cl_platform_id disguise_pocl() {
    void* library = dlopen("libpocl.so.2", RTLD_NOW | RTLD_NODELETE);
    if (library == nullptr) return nullptr;
    const auto look_up =
        reinterpret_cast<void* (*)(const char*)>(dlsym(library, "clGetExtensionFunctionAddress"));
    const auto get_platforms =
        reinterpret_cast<clIcdGetPlatformIDsKHR_fn>(look_up("clIcdGetPlatformIDsKHR"));
    cl_platform_id platform = nullptr;
    if (get_platforms(1, &platform, nullptr) != CL_SUCCESS) return nullptr;

    // Every object of an installable driver begins with a pointer to its dispatch table.
    cl_icd_dispatch& table = **reinterpret_cast<cl_icd_dispatch**>(platform);
    pocl = table;

    cards = rig::read_cards<Card>("RIG_OPENCL_CARDS", "");
    std::vector<cl_device_id> devices(cards.size());
    cl_uint count = 0;
    pocl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, static_cast<cl_uint>(devices.size()),
                        devices.data(), &count);
    if (count == 0 || count != cards.size()) return nullptr;
    for (size_t i = 0; i < cards.size(); ++i) cards[i].device = devices[i];

    table.clGetDeviceIDs = get_device_ids;
    table.clGetDeviceInfo = get_device_info;
    table.clEnqueueNDRangeKernel = launch_kernel;
    table.clGetEventProfilingInfo = get_event_time;
    return platform;
}

cl_int get_platform_ids(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
    static cl_platform_id platform = disguise_pocl();
    if (count != nullptr) *count = platform != nullptr ? 1 : 0;
    if (platform == nullptr) return CL_PLATFORM_NOT_FOUND_KHR;
    if (platforms != nullptr && capacity > 0) *platforms = platform;
    return CL_SUCCESS;
}

cl_int get_platform_info(cl_platform_id platform, cl_platform_info what, size_t capacity,
                         void* buffer, size_t* size) {
    return pocl.clGetPlatformInfo(platform, what, capacity, buffer, size);
}

}  // namespace

extern "C" void* clGetExtensionFunctionAddress(const char* func_name) {
    const std::string_view name = func_name;
    if (name == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(get_platform_ids);
    if (name == "clGetPlatformInfo") return reinterpret_cast<void*>(get_platform_info);
    return nullptr;
}
