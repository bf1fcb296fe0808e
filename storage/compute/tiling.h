// Cuts the input of a computation into blocks, which are read at once and follow its chunks.
//
// A tile is the blocks that make one box of results. In an expression, and wherever all the
// elements of a result fit in a block, that is one block.

#pragma once

#include <cstdint>
#include <vector>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// How many different views of a batch may go through the same blocks.
inline constexpr size_t kMostSharingBlocks = 16;

// What the blocks and totals of one computation may take: less under a MemoryLimit.
Index WorkingMemory();

// What a source settles for all selections from it, so that each adds its elements in one order.
struct Grain {
  struct Axis {
    Index factor = 1;  // How many positions make a result.
    Index split = 0;   // If not 0, a result's positions are cut into blocks of about this size.
    bool is_reduced_whole = false;
    bool is_grouped = false;  // Then it is split, and `factor` is the whole length.

    friend bool operator==(const Axis&, const Axis&) = default;
  };

  static Grain OfExpression(int rank) { return {RankVector<Axis>(rank)}; }

  // `axes` have their factors and their groups. Unless `may_split`, each result is in one block.
  static Grain OfReduction(const View& input, IndexSpan chunk_shape, RankVector<Axis> axes,
                           bool may_split);

  RankVector<Axis> axes;
  Index reach = 0;  // How many times longer a split block may be, to end with a chunk.
};

class Tiling {
 public:
  using Tile = RankVector<Index>;

  // `input` starts at 0, and is not empty. Where it `is_small`, only split axes are cut.
  static absl::StatusOr<Tiling> Create(const View& input, const Grain& grain,
                                       bool is_small = false);

  Index CountTiles() const;
  Tile TileAt(Index number) const;
  IndexDomain Box(const Tile& tile) const;

  // Blocks count in C order.
  Index CountBlocks(const Tile& tile) const;
  IndexDomain Block(const Tile& tile, Index number) const;

  // The most that a block has along each dimension.
  RankVector<Index> LargestBlock() const;

  // The threads that may each hold so many bytes for each element of a block, and `more_bytes`.
  Parallelism Width(int concurrency, Index element_bytes, Index more_bytes = 0) const;

  friend bool operator==(const Tiling&, const Tiling&) = default;

 private:
  struct Edges {
    std::vector<Index> blocks = {0};  // Where each starts, and where the last ends.
    std::vector<Index> tiles = {0};   // The same, in blocks.

    friend bool operator==(const Edges&, const Edges&) = default;
  };

  std::vector<Edges> axes_;
};

// A reordering of the domain, from 0, in which the selection meets each chunk in one stretch. It
// sorts those of `dimensions`, which has a bit for each, that an unsorted list picks from.
absl::StatusOr<IndexTransform> SortingOrder(const IndexTransform& selection, uint32_t dimensions);

}  // namespace ixform::internal
