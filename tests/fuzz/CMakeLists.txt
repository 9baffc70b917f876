# Other builds compile the target without linking it, so that it cannot rot unseen.
add_library(scanner_fuzz_target OBJECT scanner_fuzz.cpp)
target_link_libraries(scanner_fuzz_target PUBLIC retime_boinc retime_plan)

if(RETIME_FUZZ)
  add_executable(scanner_fuzz)
  target_link_libraries(scanner_fuzz PRIVATE scanner_fuzz_target)
  target_link_options(scanner_fuzz PRIVATE -fsanitize=fuzzer)
endif()
