// Names for all the dimensions of a group's arrays, as netCDF gives them.

#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// A stored dimension that has no name takes that of the group's first one of its length, unless the
// array already has that. Otherwise it is a new "phony_dim_N". In an array that stores no
// dimensions it stays empty. `count` is how many the file's earlier groups have, and is updated.
std::vector<std::vector<std::string>> NameDimensions(absl::Span<const View> arrays, int& count);

}  // namespace ixform::internal
