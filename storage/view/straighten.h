// Spares the planner from sorting the points of rolls, halos and windows on long dimensions.

#pragma once

#include <algorithm>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/transfer.h"

namespace ixform::internal {

// A quick test that most selections fail.
inline bool MayStraighten(const IndexTransform& selection) {
  return std::ranges::any_of(selection.maps(), [](const OutputMap& map) {
    return map.is_array() && map.array().is_run_encoded();
  });
}

// Cuts a transfer at one large index array that is a few runs in no order, into parts that are
// closer to strided. It returns none if there is no such array.
absl::StatusOr<std::vector<Transfer>> Straighten(const Transfer& transfer);

}  // namespace ixform::internal
