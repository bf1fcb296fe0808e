// NumPy's casts of stretches of elements, which need not be aligned.

#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "ixform/storage/data_type.h"

namespace ixform::internal {

// Bool, an integer, a real or a complex type.
bool IsNumeric(const DataType& type);

// The type of NumPy's arithmetic on two numeric types.
DataType ResultType(const DataType& a, const DataType& b);

// Whether Cast takes these types: numbers, times as counts, or times in units of fixed length.
absl::Status CheckCast(const DataType& from, const DataType& to);

// NumPy's astype, except that a float which no integer of the type can hold is an error.
absl::Status Cast(const DataType& from, const std::byte* in, const DataType& to, std::byte* out,
                  Index count);

}  // namespace ixform::internal
