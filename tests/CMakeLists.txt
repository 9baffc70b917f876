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
