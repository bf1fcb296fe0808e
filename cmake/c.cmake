# The C API, as ixform::c: one header, and one shared library that exports nothing else.

add_library(ixform_c SHARED)
add_library(ixform::c ALIAS ixform_c)
ixform_front_end(ixform_c c)
target_include_directories(ixform_c PUBLIC "$<BUILD_INTERFACE:${include_root}>")
target_link_options(ixform_c PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/c/exports.map")
set_target_properties(ixform_c PROPERTIES EXPORT_NAME c VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS "${PROJECT_SOURCE_DIR}/c/exports.map")

function(ixform_install_c)
  set_property(TARGET ixform_c APPEND PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/ixform)
  install(TARGETS ixform_c EXPORT ixform INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES c/ixform.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ixform/c)
  ixform_pkg_config(ixform-c "" "-I\${includedir}" "-L\${libdir} -lixform_c")
endfunction()
