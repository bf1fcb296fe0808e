# Finds what the enabled parts need. The installed package runs this file too.

# A target that the including project already has is left alone, so a program gets one Abseil.
macro(ixform_find target)
  if(NOT TARGET ${target})
    find_package(${ARGN} REQUIRED)
  endif()
endmacro()

# For the C libraries that distributions ship without a CMake package.
function(ixform_find_c name header)
  if(TARGET ixform::c::${name})
    return()
  endif()
  find_path(IXFORM_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN} REQUIRED)
  find_library(IXFORM_${name}_LIBRARY ${name} PATH_SUFFIXES ${ARGN} REQUIRED)
  add_library(ixform::c::${name} UNKNOWN IMPORTED)
  set_target_properties(ixform::c::${name} PROPERTIES
    IMPORTED_LOCATION "${IXFORM_${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${IXFORM_${name}_INCLUDE_DIR}")
endfunction()

ixform_find(absl::status absl)
ixform_find(nlohmann_json::nlohmann_json nlohmann_json)
if(IXFORM_EIGEN)
  ixform_find(Eigen3::Eigen Eigen3 NO_MODULE)
endif()
if(IXFORM_STORAGE)
  ixform_find(Threads::Threads Threads)
endif()

# An installed shared library has already been linked with the rest.
if(IXFORM_INSTALLED_SHARED)
  return()
endif()
if(IXFORM_STORAGE)
  ixform_find(BZip2::BZip2 BZip2)
  ixform_find(LibLZMA::LibLZMA LibLZMA)
  if(TARGET hwy AND NOT TARGET hwy::hwy)
    add_library(hwy::hwy ALIAS hwy)
  endif()
  ixform_find(hwy::hwy hwy)
  ixform_find_c(blosc blosc.h)
  ixform_find_c(deflate libdeflate.h)
  ixform_find_c(lz4 lz4.h)
  ixform_find_c(zstd zstd.h)
endif()
if(IXFORM_HDF5)
  # FindHDF5 would make every consumer enable C.
  ixform_find_c(hdf5 hdf5.h hdf5/serial)
  ixform_find_c(lzf liblzf/lzf.h)
endif()
if(IXFORM_REMOTE)
  ixform_find(CURL::libcurl CURL)
  ixform_find(pugixml::pugixml pugixml)
endif()
if(IXFORM_AWS)
  ixform_find(AWS::aws-c-auth aws-c-auth)
endif()
