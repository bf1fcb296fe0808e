// The fields of records: their spellings, and moving them between layouts.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/data_type.h"

namespace ixform::internal {

// In bytes.
Index SizeOf(const DataType::Field& field);

// {"size", "fields"}, where a field has "name", "type", "offset" and perhaps "shape". A type is a
// NumPy type string or another record.
Json RecordToJson(const DataType& record);
absl::StatusOr<DataType> RecordFromJson(const Json& record);

// NumPy's `descr`, as in a .npy header: a type string, whose byte order is ignored, or a list of
// [name, descr] with a shape perhaps after them. Fields named "" are padding.
absl::StatusOr<DataType> ParseDescr(const Json& descr);

// The same as a Python literal, with the fields in the order of their offsets.
std::string DescrLiteral(const DataType& dtype);

// The same fields in the same order, with no padding at any depth, and with this byte order if one
// is given. Any other type is returned as it is.
DataType Packed(const DataType& dtype, std::optional<bool> big_endian = std::nullopt);

// Moves records between two types that differ only in their offsets and byte orders.
class RecordMover {
 public:
  RecordMover(const DataType& from, const DataType& to);

  // Padding becomes zeros.
  void Move(Index count, const std::byte* from, std::byte* to) const;

  // One record.
  std::string Move(std::string_view from) const;

 private:
  struct Run {
    Index from;
    Index to;
    Index size;
    int swap_unit;
  };

  void AddRuns(const DataType& from, Index from_offset, const DataType& to, Index to_offset);

  Index from_size_;
  Index to_size_;
  std::vector<Run> runs_;
};

}  // namespace ixform::internal
