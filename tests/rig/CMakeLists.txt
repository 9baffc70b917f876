# Stand-ins for GPU drivers and for a science app, and a source of faults. They end up in <build>/rig.

get_filename_component(boinc_prefix ../../build/clients/system/usr ABSOLUTE)
# Shared libraries, because Debian's static libboinc_api has no symbols.
file(GLOB boinc_libraries ${boinc_prefix}/lib/*/libboinc_api.so.? ${boinc_prefix}/lib/*/libboinc.so.?)
if(NOT boinc_libraries)
  message(FATAL_ERROR "The tests need the BOINC API: run scripts/unpack-clients first")
endif()
find_package(OpenCL REQUIRED)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig/drivers)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig/app)

# The client that loads these has no sanitizer runtime.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

add_library(rig_cuda SHARED standins/cuda_driver.cpp)
# The client opens libcuda.so and cudart libcuda.so.1. Neither may reach a real card.
set_target_properties(rig_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(rig_opencl MODULE standins/opencl_driver.cpp)
target_include_directories(rig_opencl SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_compile_definitions(rig_opencl PRIVATE CL_TARGET_OPENCL_VERSION=300)
target_link_libraries(rig_opencl PRIVATE ${CMAKE_DL_LIBS})

add_library(rig_request_fault MODULE standins/request_fault.cpp)
set_target_properties(rig_request_fault PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)

add_executable(rig_science_app standins/science_app.cpp)
set_target_properties(rig_science_app PROPERTIES OUTPUT_NAME science-app)
target_include_directories(rig_science_app SYSTEM PRIVATE ${boinc_prefix}/include)
target_link_libraries(rig_science_app PRIVATE ${boinc_libraries})
# As in a real project, the libraries travel beside the app, where the client makes it look.
add_custom_command(TARGET rig_science_app POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E copy ${boinc_libraries} $<TARGET_FILE_DIR:rig_science_app>)
