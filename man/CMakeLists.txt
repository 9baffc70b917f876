find_program(SCDOC scdoc)
if(NOT SCDOC)
  message(STATUS "No scdoc: the man page will not be built")
  return()
endif()

add_custom_command(OUTPUT boinc-retime.1 DEPENDS boinc-retime.1.scd
  COMMAND ${SCDOC} < ${CMAKE_CURRENT_SOURCE_DIR}/boinc-retime.1.scd > boinc-retime.1)
add_custom_target(man ALL DEPENDS boinc-retime.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/boinc-retime.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
