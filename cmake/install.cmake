# Installs the libraries, their public headers, the command, and files for CMake and pkg-config.

include(CMakePackageConfigHelpers)

get_property(libraries DIRECTORY PROPERTY IXFORM_LIBRARIES)
list(TRANSFORM libraries PREPEND ixform_ OUTPUT_VARIABLE targets)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ixform)

if(BUILD_SHARED_LIBS)
  file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_property(TARGET ${targets} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  if(IXFORM_CLI)
    set_property(TARGET ixform_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  endif()
endif()
if(IXFORM_BUNDLE)
  include(cmake/bundle.cmake)
endif()

install(TARGETS ${targets} EXPORT ixform INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(IXFORM_CLI)
  install(TARGETS ixform_cli)
endif()
foreach(layer transform resolve storage testing)
  if(TARGET ixform_${layer})
    file(GLOB headers CONFIGURE_DEPENDS ${layer}/*.h)
    install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ixform/${layer})
  endif()
endforeach()

install(EXPORT ixform NAMESPACE ixform:: FILE ixform-targets.cmake DESTINATION ${package_dir})
configure_file(cmake/ixform-config.cmake.in ixform-config.cmake @ONLY)
write_basic_package_version_file(ixform-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/dependencies.cmake "${PROJECT_BINARY_DIR}/ixform-config.cmake"
  "${PROJECT_BINARY_DIR}/ixform-config-version.cmake" DESTINATION ${package_dir})

include(cmake/pkg_config.cmake)
if(IXFORM_C)
  ixform_install_c()
endif()
