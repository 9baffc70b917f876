foreach(name IN ITEMS scanner_fuzz binary_fuzz)
  # Other builds have the target too, so that clang-tidy sees it.
  add_library(${name}_target OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(${name}_target PUBLIC retime_cuda_compat retime_plan)

  if(RETIME_FUZZ)
    add_executable(${name})
    target_link_libraries(${name} PRIVATE ${name}_target)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()
