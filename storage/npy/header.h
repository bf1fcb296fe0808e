// What comes before the elements in a .npy file.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "ixform/storage/data_type.h"
#include "ixform/storage/store.h"

namespace ixform::internal {

struct NpyHeader {
  DataType dtype;
  RankVector<Index> shape;
  bool fortran_order = false;
  int swap_unit = 1;  // Above 1 if the elements are big-endian.
  Index data_offset = 0;

  RankVector<Index> ByteStrides() const;

  friend bool operator==(const NpyHeader&, const NpyHeader&) = default;
};

bool IsNpy(const Handle& file);

// Also checks that the file is long enough for the elements.
absl::StatusOr<NpyHeader> ReadNpyHeader(const Handle& file);

// For elements that follow in C order.
std::string FormatNpyHeader(const DataType& dtype, IndexSpan shape);

}  // namespace ixform::internal
