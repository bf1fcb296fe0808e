// The header of a netCDF-3 file, which says where every value lies. All numbers are big-endian.

#pragma once

#include <string>
#include <vector>

#include "ixform/storage/data_type.h"
#include "ixform/storage/store.h"

namespace ixform::internal::netcdf {

// Of dimensions, variables and attributes together. Each takes more memory than it has bytes.
inline constexpr Index kMaxHeaderEntries = Index{1} << 20;

// What ReadHeader reads first, which is the whole of most headers.
inline constexpr ByteRange kFirstRead{0, Index{16} << 10};

struct StoredAttribute {
  std::string name;
  DataType dtype;
  std::string bytes;
};

struct Variable {
  // In bytes, of one index along the first dimension if it has records, and otherwise of all.
  Index slab_size() const;

  std::string name;
  DataType dtype;
  std::vector<Index> dimensions;  // Positions in the header's list.
  RankVector<Index> shape;
  std::vector<StoredAttribute> attributes;
  Index offset = 0;

  // If not 0, its first dimension is the unlimited one, and this many bytes lie between the starts
  // of its slabs, which take turns with those of the other such variables.
  Index record_size = 0;
};

struct Header {
  // Null if there is none.
  const Variable* Find(std::string_view name) const;

  std::vector<std::string> dimensions;
  std::vector<StoredAttribute> attributes;
  std::vector<Variable> variables;
  std::vector<size_t> by_name;  // Positions in `variables`.
  Index size = 0;               // In the file.
};

bool HasSignature(const Handle& file);

// Every variable's last byte is at an offset that fits an Index, though perhaps past the file.
absl::StatusOr<Header> ReadHeader(const Handle& file);

}  // namespace ixform::internal::netcdf
