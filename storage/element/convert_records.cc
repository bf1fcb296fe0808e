#include "ixform/storage/element/convert_records.h"

#include <algorithm>

#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/element/records.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Field = DataType::Field;

// Copies a field's bytes, into or out of the machine's byte order.
void CopyField(const Field& field, const std::byte* from, std::byte* to) {
  const Index size = SizeOf(field);
  std::copy_n(from, size, to);
  if (!field.big_endian) return;
  const int unit = SwapUnit(field.dtype);
  for (Index at = 0; at < size; at += unit) std::reverse(to + at, to + at + unit);
}

// One field of every record, side by side.
absl::StatusOr<Array> TakeColumn(const ConstArrayRef& records, Index count, const Field& field) {
  IXFORM_ASSIGN_OR_RETURN(Array column,
                          Array::Allocate(field.dtype, {count, SaturatingProduct(field.shape)}));
  RankVector<Index> position(records.shape.size(), 0);
  for (Index i = 0; i < count; ++i, Advance(absl::MakeSpan(position), records.shape)) {
    CopyField(field, records.data + Dot(position, records.byte_strides) + field.offset,
              column.data() + i * SizeOf(field));
  }
  return column;
}

}  // namespace

absl::StatusOr<Array> ConvertRecords(const ConstArrayRef& values, const DataType& to) {
  const DataType& from = values.dtype;
  IXFORM_RETURN_IF_ERROR(CheckConvertible(from, to));
  IXFORM_ASSIGN_OR_RETURN(Array converted, Array::Allocate(to, values.shape));
  const Index count = converted.num_elements();
  std::fill_n(converted.data(), count * to.item_size(), std::byte{0});
  for (size_t f = 0; f < to.fields().size(); ++f) {
    const Field& field = to.fields()[f];
    IXFORM_ASSIGN_OR_RETURN(Array column, TakeColumn(values, count, from.fields()[f]));
    if (column.dtype() != field.dtype) {
      IXFORM_ASSIGN_OR_RETURN(column, At(Convert(column.ref(), field.dtype, Naming::kValueOnly),
                                         "field \"", field.name, "\""));
    }
    for (Index i = 0; i < count; ++i) {
      CopyField(field, column.data() + i * SizeOf(field),
                converted.data() + i * to.item_size() + field.offset);
    }
  }
  return converted;
}

}  // namespace ixform::internal
