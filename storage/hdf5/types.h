// HDF5's types in ixform's terms. The caller holds the library's lock.

#pragma once

#include <string>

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

// Takes the dimensions off an array type, and adds them to `shape`. Any other type stays as it is.
Id WithoutDimensions(Id type, RankVector<Index>& shape);

// Whether it is a record with fields that are strings of variable length, and no other pointers.
bool HasTextFields(hid_t type);

// The bytes stay as they are. A field that would need converting is opaque.
DataType DescribeRecord(hid_t type);

std::string NameOfMember(hid_t type, int member);

// A type as bytes, which need no lock and belong to no file.
std::string EncodeType(hid_t type);
Id DecodeType(const std::string& encoded);

}  // namespace ixform::internal::hdf5
