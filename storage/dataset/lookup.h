// From values of a coordinate to positions along it.

#pragma once

#include "ixform/storage/dataset/coordinate.h"
#include "ixform/storage/node.h"

namespace ixform::internal {

// An index, if one value is wanted and it stands for one position. Otherwise a slice or a list.
absl::StatusOr<Term> LookUp(const Coordinate& coordinate, const CoordinateTerm& term, Match match);

}  // namespace ixform::internal
