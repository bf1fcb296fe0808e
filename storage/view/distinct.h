// A selection without its repeats.

#pragma once

#include "absl/status/statusor.h"
#include "ixform/transform/index_transform.h"

namespace ixform::internal {

// The outer product of the distinct values of each output of a selection that is not empty.
struct Distinct {
  static absl::StatusOr<Distinct> Of(const IndexTransform& selection);

  // No less than the points of that product, without listing any. The outputs lie inside `bounds`.
  static Index CountAtMost(const IndexTransform& selection, const IndexDomain& bounds);

  // Its domain starts at 0, and output d rises along input d.
  IndexTransform picks;

  // From the selection's domain to that of `picks`.
  IndexTransform places;
};

}  // namespace ixform::internal
