#include "ixform/resolve/internal/mask_partition.h"

#include <algorithm>

#include "ixform/transform/internal/maps.h"

namespace ixform::internal {
namespace {

constexpr Index kLeastPointsInABox = 64;
constexpr Index kMostRowsForEachPoint = 2;

const Sequence& SequenceOf(const OutputMap& map) { return *map.array().internal_layout().sequence; }

// Where the chunks begin along an axis of the mask, and its length. Empty if it leaves the grid.
std::vector<Index> FindEdges(const OutputMap& map, const GridAxis& axis, Index length) {
  const absl::StatusOr<IndexInterval> image = Image({{}, 0, length}, map.offset(), map.stride());
  if (!image.ok() || !axis.extent().Contains(*image)) return {};
  std::vector<Index> edges = {0};
  while (edges.back() < length) {
    const Index value = MulAdd(map.offset(), map.stride(), edges.back());
    const IndexInterval bounds = axis.Bounds(axis.ChunkOf(value));
    edges.push_back(edges.back() + CountInside(value, map.stride(), length - edges.back(), bounds));
  }
  return edges;
}

}  // namespace

bool MaskCells::Partition(const IndexTransform& transform, const ChunkGrid& grid,
                          Component& component) {
  if (!std::has_single_bit(component.inputs)) return false;
  MaskCells cells;
  for (const int out : component.outputs) {
    const OutputMap& map = transform.maps()[out];
    if (!map.is_array() || !IsWholeMask(map.array().internal_layout())) return false;
    const Sequence& sequence = SequenceOf(map);
    if (!cells.mask_) cells.mask_ = sequence.mask;
    const IndexSpan shape = cells.mask_->shape();
    cells.edges_.resize(shape.size());
    if (sequence.mask != cells.mask_ || !cells.edges_[sequence.mask_axis].empty()) return false;
    cells.edges_[sequence.mask_axis] = FindEdges(map, grid[out], shape[sequence.mask_axis]);
    if (cells.edges_[sequence.mask_axis].empty()) return false;
    cells.outputs_.push_back(map);
  }
  if (cells.outputs_.size() != cells.edges_.size()) return false;
  for (const std::vector<Index>& edges : cells.edges_)
    cells.boxes_shape_.push_back(std::ssize(edges) - 1);
  const Index rows = cells.mask_->size() / cells.mask_->shape().back() * cells.boxes_shape_.back();
  if (SaturatingProduct(cells.boxes_shape_) > component.size / kLeastPointsInABox ||
      rows > kMostRowsForEachPoint * component.size) {
    return false;
  }

  const std::vector<Index> counts = cells.CountEachBox();
  RankVector<Index> box(cells.edges_.size(), 0);
  Index end = 0;
  for (Index b = 0; b < std::ssize(counts); ++b, Advance(absl::MakeSpan(box), cells.boxes_shape_)) {
    if (counts[b] == 0) continue;
    cells.begins_.push_back(end);
    cells.boxes_.push_back(b);
    end += counts[b];
    component.cell_ends.push_back(end);
    for (const int out : component.outputs) {
      const OutputMap& map = transform.maps()[out];
      const int axis = SequenceOf(map).mask_axis;
      component.cell_chunks.push_back(
          grid[out].ChunkOf(MulAdd(map.offset(), map.stride(), cells.edges_[axis][box[axis]])));
    }
  }
  component.mask_cells = std::make_shared<const MaskCells>(std::move(cells));
  return true;
}

std::vector<Index> MaskCells::CountEachBox() const {
  std::vector<Index> counts(SaturatingProduct(boxes_shape_));
  const RankVector<Index> strides = ContiguousStrides(boxes_shape_);
  // Boxes are visited a row of them at a time, so that the mask is read in stretches.
  RankVector<Index> rows_of_boxes = boxes_shape_;
  rows_of_boxes.back() = 1;
  const std::vector<Index>& cuts = edges_.back();
  RankVector<Index> box(edges_.size(), 0);
  do {
    Box all;
    for (size_t d = 0; d < box.size(); ++d) {
      all.origin.push_back(edges_[d][box[d]]);
      all.shape.push_back(edges_[d][box[d] + 1] - all.origin[d]);
    }
    Index* const row_counts = &counts[Dot(box, strides)];
    mask_->ForEachRow(all.origin, all.shape, [&](Index start) {
      Index before = mask_->CountBefore(start);
      for (size_t i = 1; i < cuts.size(); ++i) {
        const Index after = mask_->CountBefore(start + cuts[i]);
        row_counts[i - 1] += after - std::exchange(before, after);
      }
    });
  } while (Advance(absl::MakeSpan(box), rows_of_boxes));
  return counts;
}

MaskCells::Box MaskCells::BoxAt(Index begin) const {
  const Index number = boxes_[std::ranges::lower_bound(begins_, begin) - begins_.begin()];
  const RankVector<Index> strides = ContiguousStrides(boxes_shape_);
  Box box;
  for (size_t d = 0; d < edges_.size(); ++d) {
    const Index i = number / strides[d] % boxes_shape_[d];
    box.origin.push_back(edges_[d][i]);
    box.shape.push_back(edges_[d][i + 1] - edges_[d][i]);
  }
  return box;
}

IndexArray MaskCells::Take(Line line, Index begin) const {
  const Box box = BoxAt(begin);
  RunBuilder values(line.step(), SaturatingProduct(box.shape) / box.shape.back());
  mask_->ForEachRow(box.origin, box.shape, [&, length = box.shape.back()](Index start) {
    const Index end = mask_->CountBefore(start + length);
    for (Index point = mask_->CountBefore(start); point < end;) {
      const Progression run = line.From(point);
      const Index count = std::min(run.count, end - point);
      values.Append(run.first, count);
      point += count;
    }
  });
  return std::move(values).Finish();
}

IndexArray MaskCells::Points(Index begin) const {
  const Box box = BoxAt(begin);
  RunBuilder points(1, SaturatingProduct(box.shape) / box.shape.back());
  mask_->ForEachRow(box.origin, box.shape, [&, length = box.shape.back()](Index start) {
    const Index first = mask_->CountBefore(start);
    points.Append(first, mask_->CountBefore(start + length) - first);
  });
  return std::move(points).Finish();
}

std::vector<OutputMap> MaskCells::Outputs(Index begin) const {
  const Box box = BoxAt(begin);
  const auto part = std::make_shared<const BitMask>(*mask_, box.origin, box.shape);
  std::vector<OutputMap> outputs;
  for (const OutputMap& map : outputs_) {
    const int axis = SequenceOf(map).mask_axis;
    outputs.push_back(OutputMap::Array(DeferCoordinates(part, axis),
                                       MulAdd(map.offset(), map.stride(), box.origin[axis]),
                                       map.stride()));
  }
  return outputs;
}

}  // namespace ixform::internal
