find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

function(add_probe_test name)
  cmake_parse_arguments(test "" "" "SOURCES;LIBRARIES;PROPERTIES" ${ARGN})
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE
    ${test_LIBRARIES} GTest::gtest_main nlohmann_json::nlohmann_json)
  target_compile_options(${name} PRIVATE -O0)  # halves the time to build
  gtest_discover_tests(${name} TEST_PREFIX probe. DISCOVERY_MODE PRE_TEST
    PROPERTIES LABELS probe ${test_PROPERTIES})
endfunction()

function(add_probe_script_test name script)
  add_test(NAME probe.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(probe.${name} PROPERTIES LABELS probe SKIP_RETURN_CODE 77)
endfunction()

add_library(stand_in_nvml SHARED stand_in_nvml.cpp)
set_target_properties(stand_in_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

add_probe_test(probe_test
  SOURCES program_test.cpp sampling_test.cpp
  LIBRARIES retime_probe_programs stand_in_nvml)
add_probe_script_test(GpuCheck.JudgesEveryTarget gpu_check_test)

if(TARGET retime_probe_programs_cuda)
  add_library(stand_in_cudart OBJECT stand_in_cudart.cpp)
  target_link_libraries(stand_in_cudart PUBLIC retime_probe_programs_cuda)
  target_compile_options(stand_in_cudart PRIVATE -O2 -Wno-unknown-pragmas)
  add_probe_test(probe_cuda_test
    SOURCES cuda_test.cpp
    LIBRARIES stand_in_cudart stand_in_nvml)
  add_probe_script_test(Cuda.SaysThatThereIsNoDriver no_driver_test
    $<TARGET_FILE:boinc-retime-probe-cuda> "no NVIDIA driver is installed")
endif()

if(TARGET retime_probe_programs_opencl)
  find_package(OpenCL REQUIRED)
  add_probe_test(probe_opencl_test
    SOURCES opencl_test.cpp
    LIBRARIES retime_probe_programs_opencl OpenCL::OpenCL
    PROPERTIES ENVIRONMENT POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl-cache)
  add_probe_test(probe_opencl_identity_test
    SOURCES opencl_identity_test.cpp
    LIBRARIES retime_probe_programs_opencl OpenCL::OpenCL)
  add_executable(show_build_options show_build_options.cpp)
  target_link_libraries(show_build_options PRIVATE retime_probe_programs_opencl OpenCL::OpenCL)
  add_probe_script_test(Opencl.SaysThatThereIsNoDriver no_driver_test
    $<TARGET_FILE:boinc-retime-probe-opencl> "no OpenCL driver is installed")
endif()
