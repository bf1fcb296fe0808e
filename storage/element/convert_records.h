// Converts records field by field.

#pragma once

#include "ixform/storage/array.h"

namespace ixform::internal {

// Pairs the fields by position, as NumPy does, and converts each as Convert does. Both types must
// have as many, of the same shapes.
absl::StatusOr<Array> ConvertRecords(const ConstArrayRef& values, const DataType& to);

}  // namespace ixform::internal
