# The Python package, laid out as in a wheel.

if(NOT IXFORM_HDF5)
  message(FATAL_ERROR "IXFORM_PYTHON needs IXFORM_STORAGE and IXFORM_HDF5")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 2 CONFIG REQUIRED HINTS "${nanobind_hint}")

nanobind_add_module(ixform_python STABLE_ABI NOMINSIZE)
set_target_properties(ixform_python PROPERTIES OUTPUT_NAME _core)
ixform_front_end(ixform_python python/bindings)
target_include_directories(ixform_python PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(ixform_python PRIVATE absl::cord ixform::c::hdf5)

install(TARGETS ixform_python LIBRARY DESTINATION ixform)
install(DIRECTORY python/ixform DESTINATION . PATTERN __pycache__ EXCLUDE PATTERN *.pyi EXCLUDE)

nanobind_add_stub(ixform_stub MODULE _core OUTPUT _core.pyi INCLUDE_PRIVATE
  PYTHON_PATH $<TARGET_FILE_DIR:ixform_python> DEPENDS ixform_python)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/_core.pyi" DESTINATION ixform)
