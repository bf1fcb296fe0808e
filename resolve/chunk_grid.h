// Divides an index space into chunks, one axis at a time. Chunk 0 starts at index 0.
//
//   absl::StatusOr<ChunkGrid> grid = ChunkGrid::Regular({1, 512, 512});

#pragma once

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/transform/index.h"
#include "ixform/transform/index_interval.h"

namespace ixform {

class GridAxis {
 public:
  // `count` neighbouring chunks of one size.
  struct Run {
    Index size;
    Index count = 1;

    friend bool operator==(const Run&, const Run&) = default;
  };

  // Chunks of one size, without end in either direction.
  static absl::StatusOr<GridAxis> Regular(Index size);

  static absl::StatusOr<GridAxis> Rectilinear(absl::Span<const Run> runs);

  // The same chunks, for an array that ends at `length`.
  GridAxis Clip(Index length) const;

  // The indices that a selection may use.
  IndexInterval extent() const { return extent_; }

  // The size of every chunk, or 0 on a rectilinear axis.
  Index regular_size() const { return size_; }

  // The sizes on a rectilinear axis. Empty on a regular one.
  std::vector<Run> runs() const;

  // The chunk of an index that lies inside the extent.
  Index ChunkOf(Index index) const {
    if (size_ == 0) return FindRectilinear(index);
    return index / size_ - (index % size_ < 0 ? 1 : 0);
  }

  // The indices of a whole chunk, even where it passes the extent.
  IndexInterval Bounds(Index chunk) const {
    return size_ == 0 ? RectilinearBounds(chunk)
                      : IndexInterval({}, chunk * size_, (chunk + 1) * size_);
  }

 private:
  struct PlacedRun {
    Index first_index;
    Index first_chunk;
    Run run;
  };

  GridAxis() = default;
  Index FindRectilinear(Index index) const;
  IndexInterval RectilinearBounds(Index chunk) const;

  Index size_ = 0;
  IndexInterval extent_;
  std::shared_ptr<const std::vector<PlacedRun>> runs_;
};

// One size for every chunk along a dimension or, for a rectilinear grid, the size of each in turn.
using ChunkSizes = std::variant<Index, std::vector<Index>>;

class ChunkGrid {
 public:
  // Rank 0, which has one chunk.
  ChunkGrid() = default;
  explicit ChunkGrid(RankVector<GridAxis> axes) : axes_(std::move(axes)) {}

  static absl::StatusOr<ChunkGrid> Regular(IndexSpan chunk_shape);
  static absl::StatusOr<ChunkGrid> Create(absl::Span<const ChunkSizes> sizes);

  // The same chunks, for an array of `shape`, which has the grid's rank. Plans then refuse indices
  // outside the array, and count an edge chunk as covered when its part inside the array is.
  ChunkGrid Clip(IndexSpan shape) const;

  int rank() const { return static_cast<int>(axes_.size()); }
  const GridAxis& operator[](int d) const { return axes_[d]; }

  RankVector<Index> ChunkOrigin(IndexSpan chunk) const;
  RankVector<Index> ChunkShape(IndexSpan chunk) const;

  // The shape of the part of a chunk that lies inside the extent.
  RankVector<Index> ClippedShape(IndexSpan chunk) const;

 private:
  RankVector<GridAxis> axes_;
};

}  // namespace ixform
