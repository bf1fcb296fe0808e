// Adds one block of elements to the totals of its tile, and turns totals into results.

#pragma once

#include <cstddef>
#include <vector>

#include "ixform/storage/compute/spread.h"
#include "ixform/storage/element/reduction.h"

namespace ixform::internal {

// One of the reductions that go through a block together.
struct BlockWork {
  const Reduction* reduction;
  const DataType* dtype;
  const std::byte* values;  // In C order.
  Totals totals;
};

// The box of a spread's results that a box of its elements makes.
IndexDomain ResultsOf(const Spread& spread, const IndexDomain& elements);

// The totals are those of ResultsOf(spread, block).
absl::Status AddBlock(const Spread& spread, const IndexDomain& block,
                      absl::Span<const BlockWork> works);

// Writes the results of a tile in C order. A reduction that chooses has the values of all of it,
// and any other its totals.
absl::Status FinishTile(const Spread& spread, const IndexDomain& tile, const BlockWork& work,
                        std::byte* out);

}  // namespace ixform::internal
