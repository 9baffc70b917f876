#include "probe_programs/opencl/card.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <type_traits>

#include "kernel_source.hpp"
#include "probe_programs/nvidia.hpp"
#include "probe_programs/workload.hpp"

namespace retime::probe_programs {
namespace {

cl_uint number(cl_device_id device, cl_device_info query) {
    return device_value<cl_uint>(device, query).value_or(0);
}

cl_ulong size_in_bytes(cl_device_id device, cl_device_info query) {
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
    const cl_ulong share = std::min(size_in_bytes(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                                    size_in_bytes(device, CL_DEVICE_GLOBAL_MEM_SIZE) / 4);
    if (!is_cpu(device) && number(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE) return share;
    const cl_ulong beyond_cache = 16 * size_in_bytes(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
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

struct Release {
    void operator()(cl_context context) const { clReleaseContext(context); }
    void operator()(cl_command_queue queue) const { clReleaseCommandQueue(queue); }
    void operator()(cl_program program) const { clReleaseProgram(program); }
    void operator()(cl_kernel kernel) const { clReleaseKernel(kernel); }
    void operator()(cl_mem buffer) const { clReleaseMemObject(buffer); }
    void operator()(cl_event event) const { clReleaseEvent(event); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

constexpr std::size_t sums_bytes = sum_slots * sizeof(cl_uint);

// Calls one of the clCreate functions, which all take a status last.
template <typename Function, typename... Arguments>
auto create(const std::string& what, Function function, Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    const auto handle = function(arguments..., &status);
    check_status(status, "create " + what);
    return Owned<std::remove_const_t<decltype(handle)>>(handle);
}

Owned<cl_context> make_context(cl_platform_id platform, cl_device_id device) {
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
    return create("a context", clCreateContext, properties.data(), 1U, &device, nullptr, nullptr);
}

using HostMemory = std::unique_ptr<void, decltype(&std::free)>;

// Huge pages are quicker to fill, and keep page walks out of the bandwidth.
HostMemory allocate_huge_pages(std::size_t bytes) {
    constexpr std::size_t huge_page = 2 << 20;
    void* address = nullptr;
    if (posix_memalign(&address, huge_page, bytes) == 0) madvise(address, bytes, MADV_HUGEPAGE);
    return {address, std::free};
}

// Zero if the driver will not say, which leaves the timing to the host's clock.
Seconds time_of(cl_event event) {
    cl_ulong start = 0;
    cl_ulong end = 0;
    const auto read = [&](cl_profiling_info moment, cl_ulong& nanoseconds) {
        return clGetEventProfilingInfo(event, moment, sizeof nanoseconds, &nanoseconds, nullptr) ==
               CL_SUCCESS;
    };
    const bool is_known =
        read(CL_PROFILING_COMMAND_START, start) && read(CL_PROFILING_COMMAND_END, end);
    return Seconds(is_known && end > start ? 1e-9 * static_cast<double>(end - start) : 0);
}

class OpenclCard final : public Card {
public:
    OpenclCard(cl_platform_id platform, cl_device_id device, const Layout& layout)
        : device_(device), layout_(layout), context_(make_context(platform, device)) {
        try {
            build(layout);
        } catch (const std::runtime_error&) {
            if (layout.fp64_width == 0) throw;
            Layout without_fp64 = layout;
            without_fp64.fp64_width = 0;
            build(without_fp64);
        }
    }

    DeviceLimits limits() const override { return limits_of(device_, layout_); }

    Seconds run_fma(Precision precision, std::uint32_t groups, std::uint32_t rounds) override {
        if (precision == Precision::fp64 && !fma_fp64_) {
            throw std::runtime_error("the driver offers FP64 but cannot compile it");
        }
        return run(precision == Precision::fp32 ? fma_fp32_ : fma_fp64_, groups, sums_.get(),
                   rounds, cl_float{fma_up}, cl_float{fma_down});
    }

    bool fill_buffer(std::uint32_t tiles) override {
        const std::size_t bytes = std::size_t{tiles} * tile_bytes;
        buffer_.reset();
        if (is_cpu(device_)) cpu_pages_ = allocate_huge_pages(bytes);
        try {
            buffer_ = make_buffer(bytes, cpu_pages_.get());
            run(fill_tiles_, tiles, buffer_.get());
        } catch (const OpenclError& failure) {
            if (!failure.is_out_of_memory()) throw;
            return false;
        }
        tiles_ = tiles;
        return true;
    }

    Seconds run_read(std::uint32_t first_tile, std::uint32_t groups) override {
        return run(read_tiles_, groups, sums_.get(), buffer_.get(), tiles_, first_tile);
    }

    void clear_sums() override {
        const std::vector<cl_uint> zeros(sum_slots);
        check_status(clEnqueueWriteBuffer(queue_.get(), sums_.get(), CL_TRUE, 0, sums_bytes,
                                          zeros.data(), 0, nullptr, nullptr),
                     "clear the sums");
    }

    std::vector<std::uint32_t> sums() override {
        std::vector<std::uint32_t> copy(sum_slots);
        check_status(clEnqueueReadBuffer(queue_.get(), sums_.get(), CL_TRUE, 0, sums_bytes,
                                         copy.data(), 0, nullptr, nullptr),
                     "read the sums");
        return copy;
    }

private:
    Owned<cl_mem> make_buffer(std::size_t bytes, void* pages = nullptr) const {
        const cl_mem_flags flags = CL_MEM_READ_WRITE | (pages ? CL_MEM_USE_HOST_PTR : 0);
        return create("a buffer", clCreateBuffer, context_.get(), flags, bytes, pages);
    }

    void build(const Layout& layout) {
        const char* source = opencl_kernel_source;
        const auto program =
            create("a program", clCreateProgramWithSource, context_.get(), 1U, &source, nullptr);
        const std::string options = build_options(layout);
        const cl_int status =
            clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
        if (status == CL_BUILD_PROGRAM_FAILURE) {
            constexpr std::size_t enough_for_the_first_error = 300;
            throw std::runtime_error(
                "the driver cannot compile the kernels: " +
                build_log(program.get(), device_).substr(0, enough_for_the_first_error));
        }
        check_status(status, "compile the kernels");

        const auto kernel = [&](const char* name) {
            return create("a kernel", clCreateKernel, program.get(), name);
        };
        fma_fp32_ = kernel("fma_fp32");
        fill_tiles_ = kernel("fill_tiles");
        read_tiles_ = kernel("read_tiles");
        if (layout.fp64_width > 0) fma_fp64_ = kernel("fma_fp64");
    }

    template <typename... Arguments>
    Seconds run(const Owned<cl_kernel>& kernel, std::uint32_t groups, Arguments... arguments) {
        cl_uint position = 0;
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
        (check_status(clSetKernelArg(kernel.get(), position++, sizeof(Arguments), &arguments),
                      "set a kernel's argument"),
         ...);

        const std::size_t group_size = layout_.group_size;
        const std::size_t threads = group_size * groups;
        cl_event event = nullptr;
        check_status(clEnqueueNDRangeKernel(queue_.get(), kernel.get(), 1, nullptr, &threads,
                                            &group_size, 0, nullptr, &event),
                     "launch a kernel");
        const Owned<cl_event> owner(event);
        check_status(clFinish(queue_.get()), "finish a kernel");
        return time_of(event);
    }

    cl_device_id device_;
    const Layout layout_;
    const Owned<cl_context> context_;
    const Owned<cl_command_queue> queue_ =
        create("a queue", clCreateCommandQueue, context_.get(), device_,
               cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE});
    const Owned<cl_mem> sums_ = make_buffer(sums_bytes);
    Owned<cl_kernel> fma_fp32_;
    Owned<cl_kernel> fma_fp64_;
    Owned<cl_kernel> fill_tiles_;
    Owned<cl_kernel> read_tiles_;
    HostMemory cpu_pages_{nullptr, std::free};  // outlives the buffer
    Owned<cl_mem> buffer_;
    std::uint32_t tiles_ = 0;
};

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

DeviceLimits limits_of(cl_device_id device, const Layout& layout) {
    return {
        .compute_units = std::max(number(device, CL_DEVICE_MAX_COMPUTE_UNITS), 1U),
        .fp32_lanes = layout.group_size * layout.fp32_width,
        .fp64_lanes = layout.group_size * layout.fp64_width,
        .is_cpu = is_cpu(device),
        .cache_bytes = size_in_bytes(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
        .spare_bytes = spare_bytes(device),
        .peaks = peaks_of(device),
    };
}

// No -cl-std: with CL1.1, Intel's compiler fails on its own header, from Skylake to Ice Lake.
std::string build_options(const Layout& layout) {
    const auto constant = [](const std::string& name, std::uint32_t value) {
        return " -D " + name + '=' + std::to_string(value) + 'u';
    };
    const auto vector = [](const std::string& name, const char* scalar, std::uint32_t width) {
        if (width == 0) return std::string();
        return " -D " + name + '=' + scalar + (width > 1 ? std::to_string(width) : "");
    };
    return "-cl-mad-enable -D GROUP_SIZE=" + std::to_string(layout.group_size) +
           vector("FLOATS", "float", layout.fp32_width) +
           vector("DOUBLES", "double", layout.fp64_width) +
           vector("WORDS", "uint", layout.read_width) + constant("CHAINS", fma_chains) +
           constant("STEPS_PER_ROUND", fma_steps_per_round) + constant("TILE_WORDS", tile_words) +
           constant("PATTERN_PERIOD", pattern_period) + constant("PATTERN_FACTOR", pattern_factor) +
           constant("SUM_SLOTS", sum_slots);
}

std::unique_ptr<Card> open_opencl_card(cl_platform_id platform, cl_device_id device,
                                       const Layout& layout) {
    return std::make_unique<OpenclCard>(platform, device, layout);
}

}  // namespace retime::probe_programs
