// Finds which tile of a mosaic shows at each selected element.
//
// It is a k-d tree that cuts at the edges of tiles. Each cut is a grid of two cells, on which the
// planner divides a selection. The top of the tree is built once, in memory proportional to the
// number of tiles, and each selection makes the further cuts that it needs.

#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/source.h"

namespace ixform::internal {

class TileTree {
 public:
  using Box = RankVector<IndexInterval>;

  // Later tiles cover earlier ones. They may reach outside `shape`, whose rank is not 0.
  TileTree(IndexSpan shape, std::vector<Box> tiles);

  const std::vector<Box>& tiles() const { return tiles_; }

  // Each part counts from its tile's origin. Gaps go to the member after the last tile.
  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const;

 private:
  using Numbers = std::vector<size_t>;  // Of tiles, rising.

  struct Cut {
    int axis = 0;
    Index position = 0;  // The first index of the upper side.
  };

  struct Branch {
    std::optional<Cut> cut;  // If it has none, it has `tiles` in place of `sides`.
    size_t sides[2] = {};
    Numbers tiles;
  };

  // Those that meet the box, without any that lie under one that covers all of it.
  Numbers Showing(const Numbers& candidates, const Box& box) const;

  // An edge inside the box, unless no tile shows there or the top one covers it.
  std::optional<Cut> ChooseCut(const Numbers& showing, const Box& box) const;

  // `room` bounds the tiles that the leaves below list, a tile counting once in each.
  size_t Grow(Numbers showing, const Box& box, double room, int depth);

  absl::StatusOr<std::vector<Transfer>> Divide(const Transfer& transfer, Cut cut) const;

  RankVector<Index> shape_;
  std::vector<Box> tiles_;
  std::vector<Branch> branches_;  // The root is the first.
};

}  // namespace ixform::internal
