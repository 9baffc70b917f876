# Nothing is installed outside the prefix, and nothing is enabled.

install(DIRECTORY systemd/ DESTINATION lib/systemd/system FILES_MATCHING PATTERN "*.service" PATTERN "*.timer")
install(FILES systemd/50-boinc-retime.preset DESTINATION lib/systemd/system-preset)

install(FILES ../README.md ../CHANGELOG.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)

# For other tools to use. Not among the documents, which some systems leave out.
set(shared ${CMAKE_INSTALL_DATADIR}/boinc-retime)
install(DIRECTORY ansible cron htcondor prometheus DESTINATION ${shared})
install(FILES boinc-retime.conf DESTINATION ${shared})

# The documents know that folder by the name that it has here.
file(RELATIVE_PATH shared_from_documents /${CMAKE_INSTALL_DOCDIR} /${shared})
file(CREATE_LINK ${shared_from_documents} ${CMAKE_CURRENT_BINARY_DIR}/packaging SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/packaging TYPE DOC)

install(FILES completion/boinc-retime.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME boinc-retime)
install(FILES completion/_boinc-retime DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
