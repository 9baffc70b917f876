find_path(OpenCL_INCLUDE_DIR CL/cl.h)
if(NOT OpenCL_INCLUDE_DIR)
  message(STATUS "Building without the OpenCL probe (install ocl-icd-opencl-dev). "
    "AMD, Intel and older NVIDIA cards will get BOINC's nominal speed.")
  return()
endif()

file(READ kernels.cl opencl_kernel_source)
file(CONFIGURE OUTPUT kernel_source.hpp @ONLY CONTENT
  "constexpr const char* opencl_kernel_source = R\"opencl(@opencl_kernel_source@)opencl\";\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.cl)

add_library(retime_probe_programs_opencl STATIC api.cpp backend.cpp card.cpp)
target_include_directories(retime_probe_programs_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(retime_probe_programs_opencl PUBLIC CL_TARGET_OPENCL_VERSION=110)
target_include_directories(retime_probe_programs_opencl SYSTEM PUBLIC ${OpenCL_INCLUDE_DIR})
target_link_libraries(retime_probe_programs_opencl PUBLIC retime_probe_programs)

add_executable(boinc-retime-probe-opencl ../main.cpp loader.cpp)
target_link_libraries(boinc-retime-probe-opencl PRIVATE retime_probe_programs_opencl)
install(TARGETS boinc-retime-probe-opencl DESTINATION ${RETIME_PROBE_DIR})
