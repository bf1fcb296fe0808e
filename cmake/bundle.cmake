# Makes the installed folder self-contained. It suits a prefix such as conda's, where libraries
# find each other by relative paths.

if(BUILD_SHARED_LIBS OR NOT IXFORM_CLI)
  message(FATAL_ERROR "IXFORM_BUNDLE needs static libraries, and the command to see what they use")
endif()

set(bundled_headers ${CMAKE_INSTALL_INCLUDEDIR}/ixform-dependencies)
set(bundled_libraries ${CMAKE_INSTALL_LIBDIR}/ixform)

foreach(header absl/base/config.h nlohmann/json.hpp Eigen/Core unsupported/Eigen/CXX11/Tensor)
  unset(found)
  find_path(found ${header} PATH_SUFFIXES eigen3 NO_CACHE REQUIRED)
  string(REGEX MATCH "^[^/]+" folder ${header})
  install(DIRECTORY "${found}/${folder}" DESTINATION ${bundled_headers})
endforeach()

target_include_directories(ixform_transform SYSTEM INTERFACE $<INSTALL_INTERFACE:${bundled_headers}>)
target_link_directories(ixform_transform INTERFACE $<INSTALL_INTERFACE:${bundled_libraries}>)
target_link_libraries(ixform_transform INTERFACE
  "$<INSTALL_INTERFACE:-lixform_dependencies;-pthread>")
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
# A search path that CMake has padded for rewriting hides the prefix from the scan below.
set_target_properties(ixform_cli PROPERTIES
  INSTALL_RPATH $ORIGIN/${bin_to_lib}/ixform BUILD_WITH_INSTALL_RPATH ON)

install(CODE "set(folder \"\${CMAKE_INSTALL_PREFIX}/${bundled_libraries}\")")
install(CODE [[
  set(origin "$<TARGET_FILE_DIR:absl::status>")
  # All of Abseil, since its headers are installed too.
  file(GLOB abseil "${origin}/libabsl_*.so.*.*.*")
  list(FILTER abseil EXCLUDE REGEX "(test|matchers|mock)[^/]*$")
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR needed
    EXECUTABLES "$<TARGET_FILE:ixform_cli>" LIBRARIES ${abseil} DIRECTORIES "${origin}"
    POST_EXCLUDE_REGEXES "^/(usr/)?lib")
  list(APPEND needed ${abseil})
  file(INSTALL ${needed} DESTINATION "${folder}" FOLLOW_SYMLINK_CHAIN MESSAGE_NEVER)

  # A linker script, from which a program takes only the libraries that it uses.
  list(TRANSFORM needed REPLACE ".*/" "")
  list(REMOVE_DUPLICATES needed)
  list(JOIN needed " " needed)
  file(WRITE "$ENV{DESTDIR}${folder}/libixform_dependencies.so" "INPUT(AS_NEEDED(${needed}))\n")
]])
