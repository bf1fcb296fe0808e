# A pkg-config file for each library, which holds wherever the prefix is moved.

file(RELATIVE_PATH to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")

function(ixform_pkg_config module requires cflags libs)
  list(JOIN requires " " requires)
  list(JOIN cflags " " cflags)
  list(JOIN libs " " libs)
  file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/pkgconfig/${module}.pc" CONTENT "\
libdir=\${pcfiledir}/..
includedir=\${libdir}/${to_include}

Name: ${module}
Description: ${PROJECT_DESCRIPTION}
Version: ${PROJECT_VERSION}
Requires: ${requires}
Cflags: ${cflags}
Libs: ${libs}
")
  install(FILES "${PROJECT_BINARY_DIR}/pkgconfig/${module}.pc"
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

foreach(name ${libraries})
  get_property(requires TARGET ixform_${name} PROPERTY IXFORM_USES)
  get_property(public TARGET ixform_${name} PROPERTY IXFORM_PUBLIC)
  get_property(private TARGET ixform_${name} PROPERTY IXFORM_PRIVATE)
  get_property(cflags TARGET ixform_${name} PROPERTY INTERFACE_COMPILE_DEFINITIONS)
  list(TRANSFORM requires PREPEND ixform-)
  list(TRANSFORM cflags PREPEND -D)
  list(APPEND cflags "-I\${includedir}")
  set(libs -pthread)
  if(NOT name STREQUAL full_context)
    list(APPEND libs "-L\${libdir}" -lixform_${name})
  endif()

  if(NOT IXFORM_BUNDLE)
    list(REMOVE_ITEM public Threads::Threads)
    list(TRANSFORM public REPLACE "^absl::" absl_)
    list(TRANSFORM public REPLACE "^GTest::" "")
    list(TRANSFORM public REPLACE "::.*" "")
    list(TRANSFORM public TOLOWER)
    list(APPEND requires ${public})
    if(NOT BUILD_SHARED_LIBS)
      list(TRANSFORM private REPLACE ".+" "$<TARGET_LINKER_FILE:\\0>")
      list(APPEND libs ${private})
    endif()
  elseif(name STREQUAL transform)
    list(APPEND cflags "-isystem \${includedir}/ixform-dependencies")
    list(APPEND libs "-Wl,-rpath,\${libdir}/ixform" "-L\${libdir}/ixform" -lixform_dependencies)
  endif()
  ixform_pkg_config(ixform-${name} "${requires}" "${cflags}" "${libs}")
endforeach()

ixform_pkg_config(ixform ixform-$<IF:$<BOOL:${IXFORM_STORAGE}>,storage,resolve> "" "")
