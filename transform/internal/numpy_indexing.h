// Lowers one step of NumPy indexing to a transform.

#pragma once

#include "absl/status/statusor.h"
#include "ixform/transform/index_transform.h"
#include "ixform/transform/selection.h"

namespace ixform::internal {

// Whatever NumPy reports as an IndexError is OutOfRange, and faults are found in NumPy's order.
absl::StatusOr<IndexTransform> ApplyTerms(const IndexTransform& transform, Selection::Mode mode,
                                          absl::Span<const Term> terms);

// Widens `shape` so that `other` broadcasts to it.
absl::Status Broadcast(RankVector<Index>& shape, IndexSpan other);

// A mask over bytes in C order, any of which but 0 is true.
Term MaskFromBytes(const std::byte* bytes, IndexSpan shape);

}  // namespace ixform::internal
