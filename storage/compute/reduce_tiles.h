// Runs reductions on many threads, and adds each result's elements in an order that is fixed.
//
// A task adds a few blocks of a tile to totals of its own, and these are merged in the order of
// the tasks. With groups a task reads one block, and adds it to the tile's totals in its turn.

#pragma once

#include <vector>

#include "ixform/storage/compute/spread.h"
#include "ixform/storage/compute/tiling.h"
#include "ixform/storage/element/reduction.h"

namespace ixform::internal {

// About what a result takes until its tile is finished. It is the same for all reductions, so that
// they are cut alike and share their blocks.
inline constexpr Index kBytesOfTotals = 48;

struct ReductionJob {
  const Reduction* reduction;
  Spread spread;
  View input;  // The spread's elements.
};

// Jobs that go through the same blocks. Their inputs have one shape, grain and groups.
struct ReductionRun {
  // Takes the job if it fits. Its input is then read once for all that have an equal one.
  bool TryAdd(const ReductionJob& job, const Tiling& its_tiling, const View& kept);

  absl::Status Run() const;

  // How many runs like this one have room for their totals at once.
  int CountSideBySide() const;

  struct Input {
    View view;
    View kept;  // The same values, which are read in its place.
  };
  struct Entry {
    const Reduction* reduction;
    size_t input;
    std::vector<Placement> targets;
  };

  Spread spread;
  Tiling tiling;
  std::vector<Input> inputs;
  std::vector<Entry> entries;
};

}  // namespace ixform::internal
