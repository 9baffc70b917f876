add_executable(simulate client.cpp hosts.cpp main.cpp)
target_link_libraries(simulate PRIVATE retime_plan)
# It fails if watching misses a goal. Unoptimised, its 30 days take too long.
if(NOT RETIME_SANITIZE)
  add_test(NAME Simulation.WatchingMeetsItsGoals COMMAND simulate)
endif()
