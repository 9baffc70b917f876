// OpenCL's C interface with errors as exceptions and answers as values.
#pragma once

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <optional>
#include <stdexcept>
#include <string>

namespace retime::probe_programs {

class OpenclError : public std::runtime_error {
public:
    OpenclError(cl_int status, const std::string& action);

    // Drivers allocate lazily, so any call that first uses a buffer may fail this way.
    bool is_out_of_memory() const;

private:
    cl_int status_;
};

// Throws "cannot ACTION: ..." unless the status is success.
void check_status(cl_int status, const std::string& action);

// Empty if the driver does not know the query.
template <typename Value>
std::optional<Value> device_value(cl_device_id device, cl_device_info query) {
    Value value{};
    if (clGetDeviceInfo(device, query, sizeof value, &value, nullptr) != CL_SUCCESS) {
        return std::nullopt;
    }
    return value;
}

// Trimmed, and empty if the driver does not know the query.
std::string device_text(cl_device_id device, cl_device_info query);
std::string platform_name(cl_platform_id platform);
std::string build_log(cl_program program, cl_device_id device);

bool has_extension(cl_device_id device, const std::string& extension);
bool is_cpu(cl_device_id device);

}  // namespace retime::probe_programs
