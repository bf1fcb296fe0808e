# Tests that ./dev downstream runs with another compiler, and for another processor.
cmake_minimum_required(VERSION 3.21...4.4)
project(ixform_tests CXX)

file(REAL_PATH ../.. root)
set(IXFORM_TESTING ON)
add_subdirectory("${root}" ixform)
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
find_package(hwy REQUIRED)
enable_testing()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD ON)

add_library(support OBJECT "${root}/tests/support.cc")
target_include_directories(support PUBLIC "${root}")
target_link_libraries(support PUBLIC ixform::testing ixform::eigen GTest::gmock_main)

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
else()
  add_suite(kernels_test tests/storage/kernels_test.cc storage/scatter/*_kernels.cc)
  target_compile_options(kernels_test PRIVATE -O2)
endif()
set(alone tests/storage/concurrency_test.cc tests/storage/support.cc tests/resolve/plan_test.cc
  tests/resolve/copy_test.cc
  storage/scatter/vector_kernels.cc)
list(TRANSFORM alone PREPEND "${root}/")
set_source_files_properties(${alone} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
