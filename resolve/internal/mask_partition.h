// The partitioner for a dense mask of several dimensions. It counts the bits in each chunk's part
// of the mask, and neither lists nor sorts the points.

#pragma once

#include <memory>
#include <vector>

#include "ixform/resolve/internal/partition.h"

namespace ixform::internal {

class MaskCells {
 public:
  // Fills the component's cells and `mask_cells`. False if its outputs are not the coordinates of
  // one whole mask, or if the chunks hold so few points that sorting those is cheaper.
  static bool Partition(const IndexTransform& transform, const ChunkGrid& grid,
                        Component& component);

  // The values of `line`, which has one for each point, in the cell that starts at `begin`.
  IndexArray Take(Line line, Index begin) const;

  // The numbers of that cell's points.
  IndexArray Points(Index begin) const;

  // The component's outputs for those points, as 1-D arrays of a smaller mask's coordinates.
  std::vector<OutputMap> Outputs(Index begin) const;

 private:
  struct Box {
    RankVector<Index> origin;
    RankVector<Index> shape;
  };
  Box BoxAt(Index begin) const;
  std::vector<Index> CountEachBox() const;

  std::shared_ptr<const BitMask> mask_;
  std::vector<OutputMap> outputs_;
  RankVector<std::vector<Index>> edges_;  // Along each axis of the mask, from 0 to its length.
  RankVector<Index> boxes_shape_;

  // For each cell: where it begins, and its box's number in C order.
  std::vector<Index> begins_;
  std::vector<Index> boxes_;
};

}  // namespace ixform::internal
