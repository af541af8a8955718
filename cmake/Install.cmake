include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS ckptdb_program ckptdb_prune)
install(PROGRAMS tools/deploy/ckptdb-slurm TYPE BIN)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/ckptdb)
install(TARGETS ckptdb_library EXPORT ckptdb INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ckptdb TYPE INCLUDE)
install(EXPORT ckptdb NAMESPACE ckptdb:: FILE ckptdbConfig.cmake DESTINATION ${package_directory})
write_basic_package_version_file(ckptdbConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ckptdbConfigVersion.cmake DESTINATION ${package_directory})

# The program describes itself, so these cannot drift from its options.
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/ckptdb.1 ${generated}/ckptdb ${generated}/_ckptdb
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND ckptdb_program generate man > ${generated}/ckptdb.1
  COMMAND ckptdb_program generate bash > ${generated}/ckptdb
  COMMAND ckptdb_program generate zsh > ${generated}/_ckptdb
  DEPENDS ckptdb_program
  COMMENT "Writing the man page and completions")
add_custom_target(ckptdb_generated ALL DEPENDS ${generated}/ckptdb.1)
file(WRITE ${generated}/ckptdb-prune.1 ".so man1/ckptdb.1\n")
install(FILES ${generated}/ckptdb.1 ${generated}/ckptdb-prune.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/ckptdb DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# Debian's zsh looks in vendor-completions under /usr, and in site-functions under /usr/local.
foreach(directory vendor-completions site-functions)
  install(FILES ${generated}/_ckptdb DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${directory})
endforeach()

install(FILES tools/deploy/ckptdb.service tools/deploy/ckptdb.timer tools/deploy/ckptdb-prune.service
        DESTINATION lib/systemd/system)
install(DIRECTORY tools/deploy tools/dashboards DESTINATION ${CMAKE_INSTALL_DATADIR}/ckptdb USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(FILES README.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGING_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ckptdb maintainers")
set(CPACK_PACKAGE_DESCRIPTION "Crawls directories and buckets of JAX and PyTorch checkpoints, and records their tensors,
sizes, metrics and health in one file that any SQLite client can query.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libarchive13 | libarchive13t64, libcurl4 | libcurl4t64") # These are loaded at run time.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, libblosc1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS sqlite3)
include(CPack)
