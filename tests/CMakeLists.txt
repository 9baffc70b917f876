add_subdirectory(fake)
add_subdirectory(unit)

set(CMAKE_UNITY_BUILD OFF)  # the rest are small, and share private names
add_subdirectory(probe_programs)
add_subdirectory(rig)
add_subdirectory(contract)
add_subdirectory(cuda)
add_subdirectory(fuzz)
if(NOT RETIME_SANITIZE)  # where it would take too long to run
  add_subdirectory(simulation)
endif()

# Most of clang-tidy's time goes on the libraries' headers, which it walks again for each unit.
function(lint_as_one_unit name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  foreach(part IN LISTS ARGN)
    get_target_property(folder ${part} SOURCE_DIR)
    get_target_property(sources ${part} SOURCES)
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
    target_sources(${name} PRIVATE ${sources})
    target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:${part},COMPILE_DEFINITIONS>)
    target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:${part},INCLUDE_DIRECTORIES>)
    set_target_properties(${part} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endfunction()

if(RETIME_LINT)
  get_property(modules GLOBAL PROPERTY retime_modules)
  lint_as_one_unit(lint_product ${modules} boinc-retime)
  lint_as_one_unit(lint_fake retime_fake simulate contract_tests)
endif()
