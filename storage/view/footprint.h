// The memory that reading a view takes.

#pragma once

#include "absl/status/statusor.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// The bytes of one element of the result. For text it reads a few samples. What a computed view
// works in beside its result is bounded by MemoryLimit.
absl::StatusOr<Index> MemoryPerElement(const View& view);

// The bytes that variable-length elements point at, or 0.
Index TextBytesOf(const Array& values);

}  // namespace ixform::internal
