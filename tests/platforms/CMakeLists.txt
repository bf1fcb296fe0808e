# Tests that ./dev downstream runs with another compiler, and for another processor.
cmake_minimum_required(VERSION 3.21...4.4)
project(ixform_tests CXX)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
add_subdirectory("${root}" ixform)
file(CREATE_LINK "${root}/testing" "${ixform_BINARY_DIR}/include/ixform/testing" SYMBOLIC)
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
find_package(hwy REQUIRED)
enable_testing()

file(GLOB sources "${root}/testing/*.cc")
add_library(support OBJECT ${sources} "${root}/tests/support.cc")
set_target_properties(support PROPERTIES UNITY_BUILD ON)
target_include_directories(support PUBLIC "${root}")
target_link_libraries(support PUBLIC ixform::resolve ixform::eigen GTest::gmock_main rapidcheck)

# Arguments: the test's name, then patterns for its sources.
function(add_suite name)
  list(TRANSFORM ARGN PREPEND "${root}/")
  file(GLOB sources ${ARGN})
  add_executable(${name} ${sources})
  target_link_libraries(${name} support hwy::hwy $<TARGET_NAME_IF_EXISTS:ixform::storage>)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=200")
endfunction()

add_suite(planner_test tests/transform/*.cc tests/resolve/*.cc)
if(IXFORM_STORAGE)
  add_suite(storage_test tests/storage/*.cc)
  set_target_properties(storage_test PROPERTIES UNITY_BUILD ON)
  set_source_files_properties("${root}/tests/storage/concurrency_test.cc"
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  add_suite(kernels_test tests/storage/kernels_test.cc storage/scatter/*_kernels.cc)
  target_compile_options(kernels_test PRIVATE -O2)
endif()
