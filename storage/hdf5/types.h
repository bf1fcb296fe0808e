// HDF5's types in ixform's terms. The caller holds the library's lock.

#pragma once

#include "ixform/storage/data_type.h"
#include "ixform/storage/hdf5/library.h"

namespace ixform::internal::hdf5 {

struct ElementType {
  DataType dtype;
  bool big_endian = false;

  // The type to ask the library for, in order to get `dtype` in that byte order.
  Id memory_type;

  // Whether that is what the file holds, so that raw bytes can be used.
  bool is_as_stored = true;
};

absl::StatusOr<ElementType> DescribeType(hid_t type);

// A type as bytes, which need no lock and belong to no file.
std::string EncodeType(hid_t type);
Id DecodeType(const std::string& encoded);

}  // namespace ixform::internal::hdf5
