file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(retime_fake STATIC ${sources})
target_include_directories(retime_fake PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(retime_fake PUBLIC retime_boinc)
target_compile_options(retime_fake PRIVATE -O2)  # a simulated month must take seconds in any build
