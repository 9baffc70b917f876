find_package(CLI11 REQUIRED)

add_executable(simulate main.cpp scenario.cpp server.cpp simulation.cpp)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)  # CLI11 is slow to optimise
target_link_libraries(simulate PRIVATE retime_fake retime_watch CLI11::CLI11)

# It fails if a goal is missed. A simulated day takes a second or two, and far longer unoptimised.
add_test(NAME Simulation.WatchingMeetsItsGoals COMMAND simulate --days 2
  --only "50 to 1 | peak | 1 min" --only "Two like cards | learnt | never")
