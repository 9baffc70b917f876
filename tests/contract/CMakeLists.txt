find_package(GTest REQUIRED)
include(GoogleTest)

# ctest runs these on the fake. tests/client/test_client_contract.py runs them on real clients.
add_executable(contract_tests client_test.cpp)
target_link_libraries(contract_tests PRIVATE retime_client retime_fake GTest::gtest_main)
target_compile_options(contract_tests PRIVATE -O0)
gtest_discover_tests(contract_tests DISCOVERY_MODE PRE_TEST)
