// Transforms as Eigen matrices.
//
//   absl::StatusOr<AffineForm> form = ToAffine(transform);  // output = matrix * input + offset

#pragma once

#include "Eigen/Core"
#include "absl/status/statusor.h"
#include "ixform/transform/index_transform.h"

namespace ixform {

using IndexMatrix = Eigen::Matrix<Index, Eigen::Dynamic, Eigen::Dynamic>;

struct AffineForm {
  IndexMatrix matrix;  // A row for each output, with at most one entry that is not 0.
  Eigen::Matrix<Index, Eigen::Dynamic, 1> offset;
};

// Fails if the transform has an index array.
absl::StatusOr<AffineForm> ToAffine(const IndexTransform& transform);

absl::StatusOr<IndexTransform> FromAffine(IndexDomain domain, const AffineForm& form);

// Maps each column of `points`.
absl::StatusOr<IndexMatrix> MapPoints(const IndexTransform& transform,
                                      const Eigen::Ref<const IndexMatrix>& points);

}  // namespace ixform
