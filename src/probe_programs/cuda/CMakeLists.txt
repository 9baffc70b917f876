option(RETIME_CUDA "Build the CUDA probe if there is a CUDA compiler" ON)

if(RETIME_CUDA)
  # NVIDIA's installer does not put nvcc on the PATH.
  set(ENV{PATH} "$ENV{PATH}:/usr/local/cuda/bin:/opt/cuda/bin")
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT RETIME_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "Building without the CUDA probe (RETIME_CUDA is off, or no nvcc works). "
    "NVIDIA cards will be measured only where their OpenCL driver is installed; "
    "elsewhere they get BOINC's nominal speed.")
  return()
endif()
enable_language(CUDA)

# Machine code for every capability that this nvcc knows, because an older driver cannot compile
# its PTX; and PTX of the lowest, which fits any card to come.
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code
  OUTPUT_VARIABLE known_code COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[0-9]+" capabilities "${known_code}")
list(SORT capabilities COMPARE NATURAL)
list(POP_FRONT capabilities lowest)
list(TRANSFORM capabilities APPEND -real)
set(RETIME_CUDA_ARCHITECTURES "${lowest};${capabilities}" CACHE STRING
  "The capabilities that the CUDA probe carries code for")

add_library(retime_probe_programs_cuda STATIC backend.cpp)
target_include_directories(retime_probe_programs_cuda SYSTEM PUBLIC
  ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(retime_probe_programs_cuda PUBLIC retime_probe_programs)

add_executable(boinc-retime-probe-cuda ../main.cpp kernels.cu)
target_link_libraries(boinc-retime-probe-cuda PRIVATE retime_probe_programs_cuda)
target_compile_options(boinc-retime-probe-cuda PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:-Wno-deprecated-gpu-targets>
  $<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${RETIME_WERROR}>>:-Werror=all-warnings>)
set_target_properties(boinc-retime-probe-cuda PROPERTIES
  CUDA_ARCHITECTURES "${RETIME_CUDA_ARCHITECTURES}"
  CUDA_RUNTIME_LIBRARY Static
  CUDA_STANDARD 17)
install(TARGETS boinc-retime-probe-cuda DESTINATION ${RETIME_PROBE_DIR})
