# Nothing is installed outside the prefix, and nothing is enabled.

install(DIRECTORY systemd/ DESTINATION lib/systemd/system FILES_MATCHING PATTERN "*.service" PATTERN "*.timer")
install(FILES systemd/50-boinc-retime.preset DESTINATION lib/systemd/system-preset)

install(FILES ../README.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)

# For other tools to use. Not among the documents, which some systems leave out.
install(DIRECTORY cron htcondor prometheus DESTINATION ${CMAKE_INSTALL_DATADIR}/boinc-retime)
