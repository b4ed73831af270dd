# After `cmake --install`, another project has find_package(fourlane) and fourlane::fourlane.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(fourlane::fourlane ALIAS fourlane)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/fourlane)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/fourlane)

install(TARGETS fourlane EXPORT fourlane INCLUDES DESTINATION ${headers})
install(FILES src/fourlane.h DESTINATION ${headers})
foreach(header attribute buffer byte_source data_type error outline port shape tensor)
  install(FILES src/base/${header}.h DESTINATION ${headers}/base)
endforeach()
install(EXPORT fourlane NAMESPACE fourlane:: FILE fourlane-config.cmake DESTINATION ${package})
write_basic_package_version_file(fourlane-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/fourlane-config-version.cmake DESTINATION ${package})
