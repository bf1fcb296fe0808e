#include "ixform/resolve/internal/partition.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The first point from `point` on, and before `end`, whose output is outside `bounds`.
Index LeaveChunk(Line& line, const OutputMap& map, IndexInterval bounds, Index point, Index end) {
  const auto inside = [&](Index value) {
    return bounds.Contains(MulAdd(map.offset(), map.stride(), value));
  };
  // Where runs are long, the chunk mostly ends within the next few.
  for (int tries = 0; tries < 3 && point < end; ++tries) {
    const Progression run = line.From(point);
    if (!inside(run.first)) return point;
    const Index count = CountInside(MulAdd(map.offset(), map.stride(), run.first),
                                    MulAdd(0, map.stride(), line.step()), run.count, bounds);
    point += count;
    if (count < run.count) return std::min(point, end);
  }
  // Galloping makes the search cost the log of the cell's size, not of the array's.
  Index known_inside = std::min(point, end) - 1;
  for (Index leap = 1; leap < end - known_inside; leap *= 2) {
    if (!inside(line[known_inside + leap])) {
      end = known_inside + leap;
      break;
    }
    known_inside += leap;
  }
  while (end - known_inside > 1) {
    const Index middle = known_inside + (end - known_inside) / 2;
    (inside(line[middle]) ? known_inside : end) = middle;
  }
  return end;
}

Index SaturatingAdd(Index a, Index b) {
  return FitsIndex(Wide{a} + b) ? a + b : std::numeric_limits<Index>::max();
}

}  // namespace

std::vector<Component> FindComponents(const IndexTransform& transform) {
  RankVector<uint32_t> sets;
  for (const OutputMap& map : transform.maps()) Unite(sets, InputMask(map));
  std::vector<Component> components(sets.size());
  for (size_t c = 0; c < sets.size(); ++c) {
    Component& component = components[c];
    component.inputs = sets[c];
    component.size = SaturatingProduct(MaskedShape(transform.domain(), sets[c]));
    component.is_ordered = std::has_single_bit(sets[c]);
    for (int out = 0; out < transform.output_rank(); ++out) {
      const OutputMap& map = transform.maps()[out];
      if ((InputMask(map) & sets[c]) == 0) continue;
      component.outputs.push_back(out);
      component.is_ordered &=
          !map.is_array() || map.array().internal_layout().sequence->is_monotonic();
    }
  }
  return components;
}

CellCursor::CellCursor(const IndexTransform& transform, const ChunkGrid& grid,
                       const Component& component)
    : transform_(&transform),
      grid_(&grid),
      component_(&component),
      lines_(component.outputs.size()) {
  for (size_t i = 0; i < lines_.size() && component.is_ordered; ++i) {
    const OutputMap& map = transform.maps()[component.outputs[i]];
    if (map.is_array())
      lines_[i].emplace(map.array().internal_layout(), std::countr_zero(component.inputs));
  }
}

void CellCursor::Seek(Index begin, Index* chunk) {
  begin_ = begin;
  component_->is_ordered ? SeekOrdered(chunk) : SeekSorted(chunk);
}

void CellCursor::SeekOrdered(Index* chunk) {
  end_ = component_->size;
  for (size_t i = 0; i < lines_.size(); ++i) {
    const int out = component_->outputs[i];
    const OutputMap& map = transform_->maps()[out];
    const GridAxis& axis = (*grid_)[out];
    std::optional<Line>& line = lines_[i];
    const Index input =
        line ? (*line)[begin_]
             : transform_->domain()[map.input_dimension()].interval.inclusive_min() + begin_;
    const Index value = MulAdd(map.offset(), map.stride(), input);
    chunk[out] = axis.ChunkOf(value);
    const IndexInterval bounds = axis.Bounds(chunk[out]);
    end_ = line ? LeaveChunk(*line, map, bounds, begin_, end_)
                : begin_ + CountInside(value, map.stride(), end_ - begin_, bounds);
  }
}

void CellCursor::SeekSorted(Index* chunk) {
  cell_ = begin_ == 0 ? 0 : cell_ + 1;
  end_ = component_->cell_ends[cell_];
  const IndexDomain& domain = transform_->domain();
  Index position[kMaxRank] = {};
  Index point = component_->order({begin_});
  for (int d = domain.rank() - 1; d >= 0; --d) {
    if ((component_->inputs >> d & 1) == 0) continue;
    position[d] = point % domain[d].interval.size();
    point /= domain[d].interval.size();
  }
  for (const int out : component_->outputs) {
    const Wide value =
        Evaluate(transform_->maps()[out], domain, IndexSpan(position, domain.rank()));
    chunk[out] = (*grid_)[out].ChunkOf(static_cast<Index>(value));
  }
}

CellTotals SumCells(const IndexTransform& transform, const ChunkGrid& grid,
                    const Component& component) {
  const OutputMap& map = transform.maps()[component.outputs[0]];
  const GridAxis& axis = grid[component.outputs[0]];
  if (component.outputs.size() == 1 && map.is_strided() && axis.regular_size() != 0) {
    // Either every point has a chunk to itself, or no chunk between the ends is skipped.
    const IndexInterval inputs = transform.domain()[map.input_dimension()].interval;
    const Index first = axis.ChunkOf(MulAdd(map.offset(), map.stride(), inputs.inclusive_min()));
    const Index last = axis.ChunkOf(MulAdd(map.offset(), map.stride(), inputs.inclusive_max()));
    const Index count = std::min(component.size, std::abs(last - first) + 1);
    return {count, SaturatingProduct({count, axis.regular_size()})};
  }
  CellTotals totals;
  Index chunk[kMaxRank];
  for (CellCursor cursor(transform, grid, component); cursor.end() < component.size;
       ++totals.count) {
    cursor.Seek(cursor.end(), chunk);
    Index volume = 1;
    for (const int out : component.outputs)
      volume = SaturatingProduct({volume, grid[out].Bounds(chunk[out]).size()});
    totals.volume = SaturatingAdd(totals.volume, volume);
  }
  return totals;
}

absl::Status CheckOnGrid(const IndexTransform& transform, const ChunkGrid& grid) {
  if (transform.output_rank() != grid.rank()) {
    return InvalidArgument("the selection is from rank ", transform.output_rank(),
                           ", but the grid has rank ", grid.rank());
  }
  IXFORM_ASSIGN_OR_RETURN(const Index count, transform.domain().CountElements());
  RankVector<Dimension> extents;
  for (int d = 0; d < grid.rank(); ++d) extents.push_back({grid[d].extent()});
  const IndexDomain target({}, std::move(extents));
  for (int d = 0; d < grid.rank() && count > 0; ++d) {
    IXFORM_RETURN_IF_ERROR(CheckOutputs(transform.maps()[d], transform.domain(), target, d));
  }
  return absl::OkStatus();
}

}  // namespace ixform::internal
