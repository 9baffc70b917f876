find_path(OpenCL_INCLUDE_DIR CL/cl.h)
if(NOT OpenCL_INCLUDE_DIR)
  message(STATUS "Building without the OpenCL probe (install ocl-icd-opencl-dev). "
    "AMD, Intel and older NVIDIA cards will get BOINC's nominal speed.")
  return()
endif()

file(READ kernels.cl opencl_kernel_source)
configure_file(kernel_source.hpp.in kernel_source.hpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.cl)

add_library(retime_kernels_opencl STATIC api.cpp layout.cpp opencl_backend.cpp opencl_card.cpp)
target_include_directories(retime_kernels_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(retime_kernels_opencl PUBLIC CL_TARGET_OPENCL_VERSION=110)
target_include_directories(retime_kernels_opencl SYSTEM PUBLIC ${OpenCL_INCLUDE_DIR})
target_link_libraries(retime_kernels_opencl PUBLIC retime_kernels)

add_executable(boinc-retime-probe-opencl main.cpp loader.cpp)
target_link_libraries(boinc-retime-probe-opencl PRIVATE retime_kernels_opencl)
install(TARGETS boinc-retime-probe-opencl DESTINATION ${RETIME_PROBE_DIR})
