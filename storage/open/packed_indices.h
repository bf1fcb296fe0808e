// An index array as a few lists of numbers, with runs left as runs.

#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/transform/index_array.h"

namespace ixform::internal {

struct PackedIndices {
  std::vector<Index> shape;

  // With a step, `numbers` has the first value and the count of each run. Without, every value.
  std::optional<Index> step;
  std::vector<Index> numbers;

  // Where values overlap, as those of windows do: the one at position p is number
  // start + strides · p of the `count` that are listed. Otherwise they are listed in C order.
  struct Overlap {
    std::vector<Index> strides;
    Index start = 0;
    Index count = 0;
  };
  std::optional<Overlap> overlap;
};

absl::StatusOr<PackedIndices> PackIndices(const IndexArray& array);
absl::StatusOr<IndexArray> UnpackIndices(const PackedIndices& packed);

}  // namespace ixform::internal
