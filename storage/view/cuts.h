// Where a view can be cut so that no chunk lies on both sides, and into what shapes.

#pragma once

#include <cstdint>
#include <vector>

#include "ixform/resolve/internal/partition.h"
#include "ixform/storage/view/leaves.h"

namespace ixform::internal {

class Cuts {
 public:
  // The view's source must outlive the result.
  static absl::StatusOr<Cuts> Of(const View& view, SplitUnit unit);

  // The first cut from `position` on, along dimension d. That may be the dimension's size.
  // Positions count from the view's origin.
  Index Next(int d, Index position) const;

 private:
  // An array that the view reaches by one transfer, which the planner can follow without a list.
  struct Walked {
    IndexTransform selection;
    const ChunkGrid* grid;
    std::vector<Component> components;
    RankVector<IndexInterval> span;
    uint32_t uncuttable = 0;  // A bit for each dimension.
  };

  // Sorted stretches of positions, which a cut may end but not enter.
  using Stretches = std::vector<IndexInterval>;

  // Any other array. It has, for each dimension of the view, the stretches that the layers of
  // chunks along each of its own dimensions cover. A cut is sound if one of those allows it.
  using Listed = RankVector<std::vector<Stretches>>;

  absl::StatusOr<bool> TryWalking(const Transfer& transfer, const ChunkGrid& grid);
  absl::Status List(absl::Span<const Transfer> transfers, const ChunkGrid& grid);

  RankVector<Index> origin_;
  std::vector<Walked> walked_;
  std::vector<Listed> listed_;
};

// How many positions along each dimension one chunk or shard holds, near the middle of the view.
// That is 1 where there are no chunks. It is quick at any size.
absl::StatusOr<RankVector<Index>> TypicalChunkShape(const View& view, SplitUnit unit);

// How long dimension d can be, beside the others, in a box of `most` elements.
Index RoomAlong(RankVector<Index> sizes, size_t d, Index most);

// Shrinks the first dimensions first, so that the box is a slab in C order of at most `most`
// elements. None goes below `least`, if that is given, or below 1.
RankVector<Index> ShrinkToFit(RankVector<Index> sizes, Index most, IndexSpan least = {});

// Grows the last dimensions first, by whole multiples or to all of `shape`, within `most` elements.
RankVector<Index> GrowToFit(RankVector<Index> sizes, IndexSpan shape, Index most);

}  // namespace ixform::internal
