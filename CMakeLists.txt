# Builds ixform against the dependencies that find_package finds. docs/building.md has the options.
cmake_minimum_required(VERSION 3.21...4.4)

file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(ixform VERSION ${version} DESCRIPTION "Lazy index transforms for chunked arrays"
        LANGUAGES CXX)

include(CMakeDependentOption)
include(GNUInstallDirs)

option(IXFORM_STORAGE "Views and Zarr; without it, only the algebra and the planner" ON)
cmake_dependent_option(IXFORM_HDF5 "HDF5 and netCDF-4" ON IXFORM_STORAGE OFF)
cmake_dependent_option(IXFORM_REMOTE "HTTP, S3 and GCS" ON IXFORM_STORAGE OFF)
cmake_dependent_option(IXFORM_AWS "AWS's chain of credentials" OFF IXFORM_REMOTE OFF)
cmake_dependent_option(IXFORM_TIFF "TIFF" ON IXFORM_STORAGE OFF)
cmake_dependent_option(IXFORM_ZIP "Zip files as stores" ON IXFORM_STORAGE OFF)
cmake_dependent_option(IXFORM_CLI "The command" ${PROJECT_IS_TOP_LEVEL} IXFORM_STORAGE OFF)
option(IXFORM_TESTING "Generators, matchers and a model for property tests" OFF)
option(IXFORM_PYTHON "The Python package" OFF)
option(IXFORM_INSTALL "Install libraries, headers and package files" ${PROJECT_IS_TOP_LEVEL})
option(IXFORM_BUNDLE "Also install the dependencies, in folders of ixform's own" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT DEFINED CMAKE_POSITION_INDEPENDENT_CODE)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()
if(NOT BUILD_SHARED_LIBS)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 QUIET NO_MODULE)
endif()
if(TARGET Eigen3::Eigen)
  option(IXFORM_EIGEN "Eigen's indexing and matrices" ON)
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

ixform_library(transform FOLDERS transform PUBLIC absl::algorithm_container absl::function_ref
  absl::hash absl::inlined_vector absl::span absl::status absl::statusor absl::strings
  nlohmann_json::nlohmann_json)
ixform_library(resolve FOLDERS resolve USES transform)

if(IXFORM_STORAGE)
  set(floors base element scatter store codec context view compute chunked zarr npy open dataset copy
    stream)
  list(TRANSFORM floors PREPEND storage/)
  ixform_library(storage FOLDERS ${floors} USES resolve
    PUBLIC Threads::Threads absl::cleanup absl::crc32c absl::flat_hash_map absl::flat_hash_set
      absl::int128 absl::str_format absl::time
    PRIVATE BZip2::BZip2 LibLZMA::LibLZMA hwy::hwy ixform::c::blosc ixform::c::deflate
      ixform::c::lz4 ixform::c::zstd)
  find_path(IXFORM_utfcpp_INCLUDE_DIR utf8/checked.h PATH_SUFFIXES utf8cpp REQUIRED)
  target_include_directories(ixform_storage SYSTEM PRIVATE ${IXFORM_utfcpp_INCLUDE_DIR})
  ixform_library(netcdf FOLDERS storage/netcdf USES storage)
  ixform_library(references FOLDERS storage/references USES storage)
  ixform_library(full_context USES netcdf references)
endif()
if(IXFORM_HDF5)
  ixform_library(hdf5 FOLDERS storage/hdf5 USES storage PRIVATE ixform::c::hdf5 ixform::c::lzf)
endif()
if(IXFORM_REMOTE)
  ixform_library(remote FOLDERS storage/remote USES storage PRIVATE CURL::libcurl pugixml::pugixml)
endif()
if(IXFORM_AWS)
  ixform_library(aws FOLDERS storage/aws USES remote
    PRIVATE AWS::aws-c-auth AWS::aws-c-sdkutils AWS::aws-c-io AWS::aws-c-common)
endif()
if(IXFORM_TIFF)
  ixform_library(tiff FOLDERS storage/tiff USES storage
    PRIVATE ixform::c::tiff ixform::c::jpeg ixform::c::openjp2 pugixml::pugixml)
endif()
if(IXFORM_ZIP)
  ixform_library(zip FOLDERS storage/zip USES storage PRIVATE ixform::c::deflate)
endif()
if(IXFORM_EIGEN)
  ixform_library(eigen SOURCES transform/eigen.cc USES transform PUBLIC Eigen3::Eigen)
endif()

if(IXFORM_TESTING)
  file(GLOB sources CONFIGURE_DEPENDS testing/*.cc)
  ixform_library(testing SOURCES ${sources} USES resolve PUBLIC GTest::gmock rapidcheck)
endif()

# FullContext() has whichever of these were built.
if(IXFORM_STORAGE)
  foreach(part hdf5 remote tiff zip)
    string(TOUPPER ${part} upper)
    if(IXFORM_${upper})
      ixform_uses(full_context ${part})
    else()
      target_compile_definitions(ixform_full_context INTERFACE IXFORM_WITHOUT_${upper})
    endif()
  endforeach()
endif()

if(IXFORM_CLI)
  ixform_find(CLI11::CLI11 CLI11)
  add_executable(ixform_cli)
  set_target_properties(ixform_cli PROPERTIES OUTPUT_NAME ixform)
  ixform_front_end(ixform_cli cli)
  target_link_libraries(ixform_cli PRIVATE CLI11::CLI11)
endif()
if(IXFORM_PYTHON)
  include(cmake/python.cmake)
endif()
if(IXFORM_INSTALL)
  include(cmake/install.cmake)
endif()
