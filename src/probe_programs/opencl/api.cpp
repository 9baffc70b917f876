#include "probe_programs/opencl/api.hpp"

#include <cstring>

namespace retime::probe_programs {
namespace {

std::string explain(cl_int status) {
    std::string code = "OpenCL error " + std::to_string(status);
    switch (status) {
        case CL_DEVICE_NOT_AVAILABLE: return "the device is not available (" + code + ')';
        case CL_MEM_OBJECT_ALLOCATION_FAILURE:
        case CL_OUT_OF_HOST_MEMORY: return "out of memory (" + code + ')';
        case CL_OUT_OF_RESOURCES: return "the device is out of resources (" + code + ')';
        default: return code;
    }
}

template <typename Getter, typename... Subject>
std::string text_of(Getter get, Subject... subject) {
    std::size_t size = 0;
    if (get(subject..., 0, nullptr, &size) != CL_SUCCESS) return {};
    std::string text(size, '\0');
    if (get(subject..., size, text.data(), nullptr) != CL_SUCCESS) return {};
    text.resize(std::strlen(text.c_str()));
    text.erase(text.find_last_not_of(" \n") + 1);
    text.erase(0, text.find_first_not_of(" \n"));
    return text;
}

}  // namespace

OpenclError::OpenclError(cl_int status, const std::string& action)
    : std::runtime_error("cannot " + action + ": " + explain(status)), status_(status) {}

bool OpenclError::is_out_of_memory() const {
    return status_ == CL_MEM_OBJECT_ALLOCATION_FAILURE || status_ == CL_OUT_OF_RESOURCES ||
           status_ == CL_OUT_OF_HOST_MEMORY || status_ == CL_INVALID_BUFFER_SIZE;
}

void check_status(cl_int status, const std::string& action) {
    if (status != CL_SUCCESS) throw OpenclError(status, action);
}

std::string device_text(cl_device_id device, cl_device_info query) {
    return text_of(clGetDeviceInfo, device, query);
}

std::string platform_name(cl_platform_id platform) {
    return text_of(clGetPlatformInfo, platform, cl_platform_info{CL_PLATFORM_NAME});
}

std::string build_log(cl_program program, cl_device_id device) {
    return text_of(clGetProgramBuildInfo, program, device,
                   cl_program_build_info{CL_PROGRAM_BUILD_LOG});
}

bool has_extension(cl_device_id device, const std::string& extension) {
    const std::string extensions = ' ' + device_text(device, CL_DEVICE_EXTENSIONS) + ' ';
    return extensions.find(' ' + extension + ' ') != std::string::npos;
}

bool is_cpu(cl_device_id device) {
    const auto type = device_value<cl_device_type>(device, CL_DEVICE_TYPE).value_or(0);
    return (type & CL_DEVICE_TYPE_CPU) != 0;
}

}  // namespace retime::probe_programs
