find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libmd REQUIRED IMPORTED_TARGET libmd)
pkg_check_modules(tinyxml2 REQUIRED IMPORTED_TARGET tinyxml2)

# A module is a folder here, with its interface under include/retime. It uses only earlier ones.
function(add_module name)
  cmake_parse_arguments(module "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM module_USES PREPEND retime_)
  add_library(retime_${name} STATIC ${sources})
  target_include_directories(retime_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(retime_${name} PUBLIC ${module_USES} fmt::fmt PRIVATE ${module_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY retime_modules retime_${name})
endfunction()

add_module(model)
add_module(plan USES model)
add_module(os USES model)
add_module(boinc USES os LIBRARIES PkgConfig::tinyxml2)
add_module(cuda_compat USES boinc)
add_module(client USES boinc LIBRARIES PkgConfig::libmd nlohmann_json::nlohmann_json)
add_module(store USES os LIBRARIES SQLite::SQLite3 nlohmann_json::nlohmann_json)
add_module(probe USES store LIBRARIES nlohmann_json::nlohmann_json)
add_module(restart USES client plan store)
add_module(doctor USES client plan cuda_compat probe)
add_module(report USES model LIBRARIES nlohmann_json::nlohmann_json PkgConfig::tinyxml2)
add_module(commands USES doctor restart report)
add_module(watch USES commands)
add_module(multi USES watch LIBRARIES nlohmann_json::nlohmann_json)
add_module(cli USES multi LIBRARIES CLI11::CLI11)

# Most of a run's time goes here, and in one large file GCC stops inlining before it reaches them.
set_source_files_properties(boinc/scanner.cpp boinc/state_file.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

file(RELATIVE_PATH probe_dir_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/boinc-retime)
target_compile_definitions(retime_probe PRIVATE RETIME_PROBE_DIR_FROM_BIN="${probe_dir_from_bin}")
target_compile_definitions(retime_cli PRIVATE RETIME_VERSION="${PROJECT_VERSION}")

add_executable(boinc-retime cli/main.cpp)
target_link_libraries(boinc-retime PRIVATE retime_cli)
install(TARGETS boinc-retime)

add_subdirectory(probe_programs)
