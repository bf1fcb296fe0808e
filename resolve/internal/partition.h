// Divides one component of a transform among chunks.
//
// A component is a set of input dimensions and the outputs that depend on them. Its points are
// numbered in C order, and a cell is the points that fall in one chunk.

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ixform/resolve/chunk_grid.h"
#include "ixform/transform/index_transform.h"
#include "ixform/transform/internal/sequence.h"

namespace ixform::internal {

class MaskCells;

struct Component {
  uint32_t inputs = 0;  // A bit for each dimension.
  RankVector<int> outputs;
  Index size = 0;  // The number of points.

  // There is one input, along which every output is monotonic. So a cell is a span of points,
  // found by search, and no chunk comes up twice.
  bool is_ordered = false;

  // Otherwise the points have been sorted by chunk, stably, and cells are spans of `order`.
  IndexArray order;
  std::vector<Index> cell_ends;
  std::vector<Index> cell_chunks;  // For each cell, an entry for each output.

  // For a dense mask, this takes the place of `order`.
  std::shared_ptr<const MaskCells> mask_cells;
};

// How many of value, value + step, ... lie in `bounds`, given that the first does. At most `most`.
inline Index CountInside(Index value, Index step, Index most, IndexInterval bounds) {
  if (most == 1 || step == 0) return most;
  const Index room = step > 0 ? bounds.inclusive_max() - value : bounds.inclusive_min() - value;
  return std::min(most, DivideByStep(room, step) + 1);
}

// The components of a transform whose domain is finite, with no points sorted yet.
std::vector<Component> FindComponents(const IndexTransform& transform);

// Fills `order` and the cells. The outputs must lie inside the grid's extent.
void SortByChunk(const IndexTransform& transform, const ChunkGrid& grid, Component& component);

// Walks the cells of a component. The arguments must outlive it.
class CellCursor {
 public:
  CellCursor(const IndexTransform& transform, const ChunkGrid& grid, const Component& component);

  Index begin() const { return begin_; }
  Index end() const { return end_; }

  // Moves to the cell that starts at `begin`, and sets the component's entries of `chunk`. In an
  // ordered component, `begin` may be any point.
  void Seek(Index begin, Index* chunk);

 private:
  void SeekOrdered(Index* chunk);
  void SeekSorted(Index* chunk);

  // The output is offset + stride * x, where x is a point or, with a line, its entry there.
  struct Output {
    int dimension;
    const GridAxis* axis;
    Index offset;
    Index stride;
    std::optional<Line> line;
  };
  static Index LeaveChunk(Output& output, IndexInterval bounds, Index point, Index end);

  const Component* component_;
  absl::InlinedVector<Output, 2> outputs_;
  size_t cell_ = 0;
  Index begin_ = 0;
  Index end_ = 0;
};

// The number of cells, and the sum of the sizes of their chunks along the component's outputs.
struct CellTotals {
  Index count = 0;
  Index volume = 0;
};
CellTotals SumCells(const IndexTransform& transform, const ChunkGrid& grid,
                    const Component& component);

// Checks that the domain is finite and that the outputs lie inside the grid's extent.
absl::Status CheckOnGrid(const IndexTransform& transform, const ChunkGrid& grid);

struct PlanState {
  IndexTransform transform;
  ChunkGrid grid;
  std::vector<Component> components;
};

}  // namespace ixform::internal
