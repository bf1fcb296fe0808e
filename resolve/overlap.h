// Where a selection meets a box, or another selection.

#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "ixform/transform/index_transform.h"

namespace ixform {

// The points of a finite `transform` whose outputs lie in `box`, each once, as a transform into its
// domain. `part->Then(transform)` is then the selection within the box. Empty if there are none.
absl::StatusOr<std::optional<IndexTransform>> PointsWithin(const IndexTransform& transform,
                                                           const IndexDomain& box);

// Whether two finite selections from one array have an element in common. Slices cost nothing, and
// index arrays and diagonals cost their points, up to a limit of 2^26.
absl::StatusOr<bool> Overlap(const IndexTransform& a, const IndexTransform& b);

}  // namespace ixform
