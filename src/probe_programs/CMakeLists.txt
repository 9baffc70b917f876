# The two probe programs. They use nothing from the other modules and no library but the GPU's own,
# so that scripts/gpu-check can build the CUDA one with nvcc alone.

add_library(retime_probe_programs STATIC
  measure.cpp nvidia.cpp program.cpp report.cpp sampling.cpp warnings.cpp)
target_include_directories(retime_probe_programs PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(retime_probe_programs PUBLIC ${CMAKE_DL_LIBS})

add_subdirectory(cuda)
add_subdirectory(opencl)
