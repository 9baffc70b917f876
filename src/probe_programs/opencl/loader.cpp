// Takes the place of libOpenCL at link time, and passes each call on to the one found at run time.
// So the program starts on a host that has none, and can say so.
#include <dlfcn.h>

#include "probe_programs/opencl/api.hpp"

namespace {

void* library() {
    static void* const handle = ::dlopen("libOpenCL.so.1", RTLD_NOW);
    return handle;
}

template <auto function>
decltype(function) real(const char* name) {
    static void* const address = ::dlsym(library(), name);
    if (address == nullptr) throw std::runtime_error(std::string{"libOpenCL lacks "} + name);
    return reinterpret_cast<decltype(function)>(address);
}

}  // namespace

#define REAL(function) real<function>(#function)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// Every other call needs a handle that stems from this one.
cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
    if (library() == nullptr) return CL_PLATFORM_NOT_FOUND_KHR;
    return REAL(clGetPlatformIDs)(room, platforms, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info query, size_t room, void* answer,
                         size_t* size) {
    return REAL(clGetPlatformInfo)(platform, query, room, answer, size);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type types, cl_uint room,
                      cl_device_id* devices, cl_uint* count) {
    return REAL(clGetDeviceIDs)(platform, types, room, devices, count);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t room, void* answer,
                       size_t* size) {
    return REAL(clGetDeviceInfo)(device, query, room, answer, size);
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* data,
                           cl_int* status) {
    return REAL(clCreateContext)(properties, count, devices, notify, data, status);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* status) {
    return REAL(clCreateCommandQueue)(context, device, properties, status);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* status) {
    return REAL(clCreateBuffer)(context, flags, size, host, status);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* lengths, cl_int* status) {
    return REAL(clCreateProgramWithSource)(context, count, texts, lengths, status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void (*notify)(cl_program, void*), void* data) {
    return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info query,
                             size_t room, void* answer, size_t* size) {
    return REAL(clGetProgramBuildInfo)(program, device, query, room, answer, size);
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
    return REAL(clCreateKernel)(program, name, status);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    return REAL(clSetKernelArg)(kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* items, const size_t* group,
                              cl_uint waits, const cl_event* wait_for, cl_event* event) {
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, items, group, waits,
                                        wait_for, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void* host, cl_uint waits, const cl_event* wait_for,
                           cl_event* event) {
    return REAL(clEnqueueReadBuffer)(queue, buffer, blocking, offset, size, host, waits, wait_for,
                                     event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void* host, cl_uint waits, const cl_event* wait_for,
                            cl_event* event) {
    return REAL(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, size, host, waits, wait_for,
                                      event);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info query, size_t room, void* answer,
                               size_t* size) {
    return REAL(clGetEventProfilingInfo)(event, query, room, answer, size);
}

cl_int clFinish(cl_command_queue queue) {
    return REAL(clFinish)(queue);
}

cl_int clReleaseEvent(cl_event event) {
    return REAL(clReleaseEvent)(event);
}

cl_int clReleaseKernel(cl_kernel kernel) {
    return REAL(clReleaseKernel)(kernel);
}

cl_int clReleaseProgram(cl_program program) {
    return REAL(clReleaseProgram)(program);
}

cl_int clReleaseMemObject(cl_mem buffer) {
    return REAL(clReleaseMemObject)(buffer);
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
    return REAL(clReleaseCommandQueue)(queue);
}

cl_int clReleaseContext(cl_context context) {
    return REAL(clReleaseContext)(context);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
