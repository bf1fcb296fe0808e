#include "ixform/resolve/internal/partition.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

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
    : component_(&component) {
  const int d = std::countr_zero(component.inputs);
  for (const int out : component.outputs) {
    const OutputMap& map = transform.maps()[out];
    const Index origin = map.is_array() ? 0 : transform.domain()[d].interval.inclusive_min();
    Output& output = outputs_.emplace_back(
        Output{out, &grid[out], MulAdd(map.offset(), map.stride(), origin), map.stride()});
    if (map.is_array() && component.is_ordered)
      output.line.emplace(map.array().internal_layout(), d);
  }
}

void CellCursor::Seek(Index begin, Index* chunk) {
  begin_ = begin;
  component_->is_ordered ? SeekOrdered(chunk) : SeekSorted(chunk);
}

// The first point from `point` on whose output is outside `bounds`, or else `end`.
Index CellCursor::LeaveChunk(Output& output, IndexInterval bounds, Index point, Index end) {
  const auto inside = [&](Index at) {
    const Index value = MulAdd(output.offset, output.stride, (*output.line)[at]);
    return value >= bounds.inclusive_min() && value < bounds.exclusive_max();
  };
  // Galloping makes the search cost the log of the cell's size, not of the array's.
  Index known_inside = point - 1;
  for (Index leap = 1; leap < end - known_inside; leap *= 2) {
    if (!inside(known_inside + leap)) {
      end = known_inside + leap;
      break;
    }
    known_inside += leap;
  }
  while (end - known_inside > 1) {
    const Index middle = known_inside + (end - known_inside) / 2;
    (inside(middle) ? known_inside : end) = middle;
  }
  return end;
}

void CellCursor::SeekOrdered(Index* chunk) {
  const Index begin = begin_;
  Index end = component_->size;
  for (Output& output : outputs_) {
    std::optional<Line>& line = output.line;
    const Index step = MulAdd(0, output.stride, line ? line->step() : 1);
    Progression run = line ? line->From(begin) : Progression{begin, end - begin};
    Index value = MulAdd(output.offset, output.stride, run.first);
    const Index number = chunk[output.dimension] = output.axis->ChunkOf(value);
    const IndexInterval bounds = output.axis->Bounds(number);
    // Where runs are long, the chunk mostly ends within the next few.
    Index point = begin;
    for (int tries = 1;; ++tries) {
      const Index count = CountInside(value, step, run.count, bounds);
      point += count;
      if (count < run.count || point >= end) break;
      run = line->From(point);
      value = MulAdd(output.offset, output.stride, run.first);
      if (value < bounds.inclusive_min() || value >= bounds.exclusive_max()) break;
      if (tries == 3) {
        point = LeaveChunk(output, bounds, point, end);
        break;
      }
    }
    end = std::min(end, point);
  }
  end_ = end;
}

void CellCursor::SeekSorted(Index* chunk) {
  cell_ = begin_ == 0 ? 0 : cell_ + 1;
  end_ = component_->cell_ends[cell_];
  const Index* numbers = &component_->cell_chunks[cell_ * outputs_.size()];
  for (const Output& output : outputs_) chunk[output.dimension] = *numbers++;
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
