#include "probe_programs/opencl/layout.hpp"

#include <algorithm>
#include <bit>

#include "probe_programs/nvidia_peaks.hpp"
#include "probe_programs/workload.hpp"

namespace retime::kernels {
namespace {

cl_uint number(cl_device_id device, cl_device_info query) {
    return device_value<cl_uint>(device, query).value_or(0);
}

cl_ulong bytes(cl_device_id device, cl_device_info query) {
    return device_value<cl_ulong>(device, query).value_or(0);
}

std::uint32_t vector_width(cl_device_id device, cl_device_info query) {
    return std::bit_floor(std::clamp(number(device, query), 1U, 16U));
}

// On a CPU a group is one thread, whose chains then stay in registers and whose reads are in order.
std::uint32_t group_size(cl_device_id device) {
    if (is_cpu(device)) return 1;
    const auto most = device_value<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE).value_or(1);
    return static_cast<std::uint32_t>(
        std::bit_floor(std::clamp<std::size_t>(most, 1, gpu_group_size)));
}

// OpenCL does not tell how much memory is free. Where it is the host's, take only what defeats
// the cache: fresh pages are slow to get, and CPU tasks are using the rest.
std::uint64_t spare_bytes(cl_device_id device) {
    const cl_ulong share = std::min(bytes(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                                    bytes(device, CL_DEVICE_GLOBAL_MEM_SIZE) / 4);
    if (!is_cpu(device) && number(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE) return share;
    const cl_ulong beyond_cache = 16 * bytes(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    return std::min(share, std::max(beyond_cache, cl_ulong{256} << 20));
}

// For other vendors a compute unit has no fixed size.
Peaks peaks_of(cl_device_id device) {
    if (!has_extension(device, "cl_nv_device_attribute_query")) return {};
    return nvidia_peaks(10 * number(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                            number(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV),
                        number(device, CL_DEVICE_MAX_COMPUTE_UNITS),
                        1e6 * number(device, CL_DEVICE_MAX_CLOCK_FREQUENCY));
}

}  // namespace

Layout choose_layout(cl_device_id device) {
    const bool has_fp64 =
        has_extension(device, "cl_khr_fp64") || has_extension(device, "cl_amd_fp64");
    return {
        .group_size = group_size(device),
        .fp32_width = vector_width(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
        .fp64_width = has_fp64 ? vector_width(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE) : 0,
        .read_width = is_cpu(device) ? 16U : 4U,  // a cache line, or a GPU's widest load
    };
}

Traits traits_of(cl_device_id device, const Layout& layout) {
    return {
        .compute_units = std::max(number(device, CL_DEVICE_MAX_COMPUTE_UNITS), 1U),
        .fp32_lanes = layout.group_size * layout.fp32_width,
        .fp64_lanes = layout.group_size * layout.fp64_width,
        .is_cpu = is_cpu(device),
        .cache_bytes = bytes(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
        .spare_bytes = spare_bytes(device),
        .peaks = peaks_of(device),
    };
}

}  // namespace retime::kernels
