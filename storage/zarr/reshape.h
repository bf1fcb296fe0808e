// Changes an array's shape. Storing the shape is the one step that readers see: new values are
// written before it, and old ones are erased after it.

#pragma once

#include "ixform/storage/zarr/array.h"

namespace ixform::internal {

// `array` has the stored metadata. They return its new document.
absl::StatusOr<Json> ResizeArray(const ZarrArray& array, Claim& claim, IndexSpan shape);
absl::StatusOr<Json> AppendToArray(const ZarrArray& array, Claim& claim,
                                   const ConstArrayRef& values, int axis);

// Erases what lies outside the claimed array's shape, and inside `extent`.
absl::Status EraseBeyondShape(Claim& claim, IndexSpan extent, const Context& context);

}  // namespace ixform::internal
