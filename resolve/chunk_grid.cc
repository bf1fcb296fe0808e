#include "ixform/resolve/chunk_grid.h"

#include <algorithm>

#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::InvalidArgument;

absl::StatusOr<GridAxis> GridAxis::Regular(Index size) {
  if (size < 1 || size > kMaxFiniteIndex) {
    return InvalidArgument("the chunk size ", size, " is not from 1 to ", kMaxFiniteIndex);
  }
  GridAxis axis;
  axis.size_ = size;
  return axis;
}

absl::StatusOr<GridAxis> GridAxis::Rectilinear(absl::Span<const Run> runs) {
  std::vector<PlacedRun> placed;
  Index length = 0;
  Index chunks = 0;
  for (const Run& run : runs) {
    if (run.size < 1 || run.count < 1) {
      return InvalidArgument(run.count, " chunks of size ", run.size,
                             ": both numbers must be positive");
    }
    if (!internal::IsFinite(length + internal::Wide{run.size} * run.count)) {
      return InvalidArgument("the chunk sizes add up to more than ", kMaxFiniteIndex);
    }
    if (placed.empty() || placed.back().run.size != run.size)
      placed.push_back({length, chunks, {run.size, 0}});
    placed.back().run.count += run.count;
    length += run.size * run.count;
    chunks += run.count;
  }
  GridAxis axis;
  axis.extent_ = {{}, 0, length};
  axis.runs_ = std::make_shared<const std::vector<PlacedRun>>(std::move(placed));
  return axis;
}

GridAxis GridAxis::Clip(Index length) const {
  GridAxis clipped = *this;
  clipped.extent_ = Intersect(extent_, {{}, 0, length});
  return clipped;
}

std::vector<GridAxis::Run> GridAxis::runs() const {
  std::vector<Run> runs;
  if (runs_) std::ranges::transform(*runs_, std::back_inserter(runs), &PlacedRun::run);
  return runs;
}

Index GridAxis::FindRectilinear(Index index) const {
  const PlacedRun& placed =
      std::ranges::upper_bound(*runs_, index, {}, &PlacedRun::first_index)[-1];
  return placed.first_chunk + (index - placed.first_index) / placed.run.size;
}

IndexInterval GridAxis::RectilinearBounds(Index chunk) const {
  if (runs_->empty()) return {{}, 0, 0};
  const PlacedRun& placed =
      std::ranges::upper_bound(*runs_, chunk, {}, &PlacedRun::first_chunk)[-1];
  const Index start = placed.first_index + (chunk - placed.first_chunk) * placed.run.size;
  return {{}, start, start + placed.run.size};
}

absl::StatusOr<ChunkGrid> ChunkGrid::Regular(IndexSpan chunk_shape) {
  return Create(RankVector<ChunkSizes>(chunk_shape.begin(), chunk_shape.end()));
}

absl::StatusOr<ChunkGrid> ChunkGrid::Create(absl::Span<const ChunkSizes> sizes) {
  RankVector<GridAxis> axes;
  for (const ChunkSizes& along : sizes) {
    std::vector<GridAxis::Run> runs;
    if (const auto* list = std::get_if<std::vector<Index>>(&along)) {
      for (const Index size : *list) runs.push_back({size});
    }
    const Index* size = std::get_if<Index>(&along);
    IXFORM_ASSIGN_OR_RETURN(
        GridAxis axis,
        internal::At(size != nullptr ? GridAxis::Regular(*size) : GridAxis::Rectilinear(runs),
                     "dimension ", axes.size()));
    axes.push_back(std::move(axis));
  }
  return ChunkGrid(std::move(axes));
}

ChunkGrid ChunkGrid::Clip(IndexSpan shape) const {
  RankVector<GridAxis> axes;
  for (int d = 0; d < rank(); ++d) axes.push_back(axes_[d].Clip(shape[d]));
  return ChunkGrid(std::move(axes));
}

RankVector<Index> ChunkGrid::ChunkOrigin(IndexSpan chunk) const {
  RankVector<Index> origin(rank());
  for (int d = 0; d < rank(); ++d) origin[d] = axes_[d].Bounds(chunk[d]).inclusive_min();
  return origin;
}

RankVector<Index> ChunkGrid::ChunkShape(IndexSpan chunk) const {
  RankVector<Index> shape(rank());
  for (int d = 0; d < rank(); ++d) shape[d] = axes_[d].Bounds(chunk[d]).size();
  return shape;
}

RankVector<Index> ChunkGrid::ClippedShape(IndexSpan chunk) const {
  RankVector<Index> shape(rank());
  for (int d = 0; d < rank(); ++d)
    shape[d] = Intersect(axes_[d].Bounds(chunk[d]), axes_[d].extent()).size();
  return shape;
}

}  // namespace ixform
