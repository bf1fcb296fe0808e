// Gives the dimensions of a view the roles and the order that OME-Zarr requires.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

struct ImageAxis {
  // In the order of an image's axes. It has at most one that is a channel or of no known kind.
  enum class Role : std::uint8_t { kTime, kChannel, kUnknown, kSpace };

  int dimension;  // Of the view.
  std::string name;
  Role role;
};

// `names` has one for each dimension, which may be empty.
absl::StatusOr<std::vector<ImageAxis>> ChooseImageAxes(const std::vector<std::string>& names,
                                                       IndexSpan shape);

}  // namespace ixform::internal
