// Members of a join, which belong to the coordinates that they had when they were joined.

#pragma once

#include <functional>
#include <vector>

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

struct PinnedCoordinate {
  View stored;
  View as_joined;  // The same values, perhaps in memory.
};

using FindPinned = std::function<absl::StatusOr<std::vector<PinnedCoordinate>>()>;

// The same elements. Its recipe holds a checksum of each coordinate that `find` gives, and what is
// made from that compares them before its first read or write.
absl::StatusOr<View> PinToCoordinates(const View& view, FindPinned find);

absl::StatusOr<View> RemakePinned(const Recipe& recipe);

}  // namespace ixform::internal
