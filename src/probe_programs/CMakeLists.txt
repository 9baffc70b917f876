# The two probe programs. They use nothing from the other modules and no library but the GPU's own,
# so that scripts/gpu-check can build the CUDA one with nvcc alone.

add_library(retime_kernels STATIC
  doubts.cpp measure.cpp nvidia_peaks.cpp nvml.cpp program.cpp report.cpp sampling.cpp workload.cpp)
target_include_directories(retime_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(retime_kernels PUBLIC ${CMAKE_DL_LIBS})

add_subdirectory(cuda)
add_subdirectory(opencl)
