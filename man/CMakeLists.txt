find_program(SCDOC scdoc)
if(NOT SCDOC)
  message(STATUS "No scdoc: the man pages will not be built")
  return()
endif()

set(pages boinc-retime.1 boinc-retime.conf.5)
foreach(page IN LISTS pages)
  add_custom_command(OUTPUT ${page} DEPENDS ${page}.scd
    COMMAND ${SCDOC} < ${CMAKE_CURRENT_SOURCE_DIR}/${page}.scd > ${page})
  string(REGEX MATCH "[0-9]$" section ${page})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
add_custom_target(man ALL DEPENDS ${pages})
