find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE retime_cli retime_fake GTest::gtest_main
  nlohmann_json::nlohmann_json)
target_compile_definitions(unit_tests PRIVATE
  SAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/samples/mixed-gpus"
  STORE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/stores")
if(NOT RETIME_LINT)
  set_target_properties(unit_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 20)  # work for two cores
endif()
target_compile_options(unit_tests PRIVATE -O0)  # halves the time to build

# Not a process for each test, since most take less time than the program takes to start.
add_test(NAME unit.faults COMMAND unit_tests --gtest_brief=1 --gtest_filter=Faults/*)
add_test(NAME unit.others COMMAND unit_tests --gtest_brief=1 --gtest_filter=-Faults/*)
