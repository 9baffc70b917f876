add_executable(show-gpu-code show_gpu_code.cpp)
target_link_libraries(show-gpu-code PRIVATE retime_cuda_compat)
set_target_properties(show-gpu-code PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rig)
