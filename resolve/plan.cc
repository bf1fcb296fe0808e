#include "ixform/resolve/plan.h"

#include <algorithm>
#include <bit>

#include "ixform/resolve/internal/mask_partition.h"
#include "ixform/resolve/internal/partition.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::Component;
using internal::IndexLayout;
using internal::MulAdd;

// A span of a component's sorted points, along one axis of `rank`.
IndexArray SliceSorted(const IndexArray& sorted, Index begin, Index count, int axis, int rank) {
  IndexLayout layout{sorted.internal_layout().sequence, begin, RankVector<Index>(rank, 1),
                     RankVector<Index>(rank, 0)};
  layout.shape[axis] = count;
  layout.strides[axis] = count > 1 ? 1 : 0;
  return IndexArray(std::move(layout));
}

// The positions along dimension d of points that are numbered in C order over `shape`.
IndexArray Unflatten(const IndexArray& points, IndexSpan shape, int d) {
  const Index stride = internal::ContiguousStrides(shape)[d];
  internal::IndexBuffer positions = internal::AllocateIndices(points.num_elements());
  internal::ForEachValue(points.internal_layout(), points.shape(),
                         [&](Index i, Index point) { positions[i] = point / stride % shape[d]; });
  return internal::AdoptDense(std::move(positions), points.shape());
}

// Keeps the positions from `begin` up to `end` along dimension d, at their coordinates.
void Crop(IndexTransform& transform, int d, Index begin, Index end) {
  IndexInterval& interval = transform.internal_dimensions()[d].interval;
  if (end - begin == interval.size()) return;
  interval = {{}, interval.inclusive_min() + begin, interval.inclusive_min() + end};
  for (OutputMap& map : transform.internal_maps()) {
    if (!map.is_array() || !map.DependsOn(d)) continue;
    IndexLayout layout = map.array().internal_layout();
    layout.offset += begin * layout.strides[d];
    layout.shape[d] = end - begin;
    if (end - begin == 1) layout.strides[d] = 0;
    map = OutputMap::Array(IndexArray(std::move(layout)), map.offset(), map.stride());
    if (end - begin == 1) internal::Normalize(map, false).IgnoreError();
  }
}

// Sets the mask's map in `listed`. Runs along the mask alone, as a shard's part has, are narrowed
// at less cost without it, and move from `transform` to `taken`.
void TakeFromMask(const Component& component, Index begin, IndexTransform& transform,
                  IndexTransform& listed, RankVector<std::pair<size_t, OutputMap>>& taken) {
  const int d = std::countr_zero(component.inputs);
  const Index count = listed.domain()[d].interval.size();
  const auto along = [&](const IndexArray& values, Index offset, Index stride) {
    OutputMap map =
        OutputMap::Array(SliceSorted(values, 0, count, d, listed.input_rank()), offset, stride);
    if (count == 1) internal::Normalize(map, false).IgnoreError();
    return map;
  };
  bool needs_points = false;
  for (size_t out = 0; out < transform.maps().size(); ++out) {
    OutputMap& map = transform.internal_maps()[out];
    if (!map.is_array() || internal::InputMask(map) != component.inputs ||
        !map.array().is_run_encoded()) {
      needs_points |= map.DependsOn(d);
      continue;
    }
    const IndexArray values = component.mask_cells->Take({map.array().internal_layout(), d}, begin);
    taken.emplace_back(out, along(values, map.offset(), map.stride()));
    map = OutputMap::Constant(0);
  }
  if (!needs_points) return;
  listed.internal_maps()[d] =
      along(component.mask_cells->Points(begin), transform.domain()[d].interval.inclusive_min(), 1);
}

// Whether a component's outputs reach every combination of positions in a box of `shape`.
bool ReachesAll(const IndexTransform& local, const Component& component, IndexSpan shape,
                Index count, Index volume) {
  const OutputMap& first = local.maps()[component.outputs[0]];
  if (component.outputs.size() == 1 && first.is_array() && count == volume) {
    internal::Line line(first.array().internal_layout(), std::countr_zero(component.inputs));
    if (line.step() != 0 && line.From(0).count == count) return true;
  }
  // Equal counts prove nothing, since indices may repeat. Past this size, looking costs too much.
  if (count > Index{1} << 24) return false;
  std::vector<Index> offsets(count);
  const RankVector<Index> points = internal::MaskedShape(local.domain(), component.inputs);
  for (const int out : component.outputs) {
    internal::ForEachOutput(local.maps()[out], local.domain(), points, [&](Index i, Index value) {
      offsets[i] = offsets[i] * shape[out] + value;
    });
  }
  std::vector<bool> reached(volume);
  for (const Index offset : offsets) reached[offset] = true;
  return std::ranges::count(reached, true) == volume;
}

}  // namespace

Index Piece::num_elements() const {
  RankVector<Index> factors = plan_->transform.domain().shape();
  for (size_t c = 0; c < cells_.size(); ++c) {
    const uint32_t inputs = plan_->components[c].inputs;
    for (size_t d = 0; d < factors.size(); ++d) {
      if ((inputs >> d & 1) != 0) factors[d] = 1;
    }
    factors[std::countr_zero(inputs)] = cells_[c].end - cells_[c].begin;
  }
  return internal::SaturatingProduct(factors);
}

bool Piece::CoversChunk() const {
  const IndexTransform& transform = plan_->transform;
  const RankVector<Index> shape = plan_->grid.ClippedShape(chunk_);
  for (int out = 0; out < transform.output_rank(); ++out) {
    if (transform.maps()[out].is_constant() && shape[out] != 1) return false;
  }
  for (size_t c = 0; c < cells_.size(); ++c) {
    const Component& component = plan_->components[c];
    const Index count = cells_[c].end - cells_[c].begin;
    Index volume = 1;
    for (const int out : component.outputs)
      volume = internal::SaturatingProduct({volume, shape[out]});
    if (count < volume) return false;
    if (volume == 1 || component.mask_cells ||
        (component.outputs.size() == 1 && transform.maps()[component.outputs[0]].is_strided()))
      continue;
    const absl::StatusOr<bool> covers = internal::NoThrow([&]() -> absl::StatusOr<bool> {
      IXFORM_ASSIGN_OR_RETURN(const IndexTransform local, ChunkTransform());
      return ReachesAll(local, component, shape, count, volume);
    });
    if (!covers.value_or(false)) return false;
  }
  return true;
}

// From the piece's domain to the planned one, where some component is in no order.
IndexTransform Piece::ListPoints() const {
  const IndexDomain& domain = plan_->transform.domain();
  IndexTransform listed = IndexTransform::Identity(domain);
  RankVector<Dimension>& dimensions = listed.internal_dimensions();
  for (size_t c = 0; c < cells_.size(); ++c) {
    const Component& component = plan_->components[c];
    if (component.is_ordered) continue;
    // The points are listed along the component's first dimension; its others have size 1.
    const Index count = cells_[c].end - cells_[c].begin;
    const int first = std::countr_zero(component.inputs);
    if (component.mask_cells) {
      // The caller takes the points from the mask, where it needs them.
      dimensions[first] = {IndexInterval({}, 0, count)};
      continue;
    }
    const IndexArray points =
        SliceSorted(component.order, cells_[c].begin, count, first, domain.rank());
    for (int d = first; d < domain.rank(); ++d) {
      if ((component.inputs >> d & 1) == 0) continue;
      dimensions[d] = {IndexInterval({}, 0, d == first ? count : 1)};
      listed.internal_maps()[d] = OutputMap::Array(
          std::has_single_bit(component.inputs)
              ? points
              : Unflatten(points, internal::MaskedShape(domain, component.inputs), d),
          domain[d].interval.inclusive_min());
      if (count == 1) internal::Normalize(listed.internal_maps()[d], false).IgnoreError();
    }
  }
  return listed;
}

void Piece::internal_narrow(IndexTransform& transform) const {
  if (!std::ranges::all_of(plan_->components, &Component::is_ordered)) {
    IndexTransform listed = ListPoints();
    RankVector<std::pair<size_t, OutputMap>> taken;
    for (size_t c = 0; c < cells_.size(); ++c) {
      const Component& component = plan_->components[c];
      if (component.mask_cells) TakeFromMask(component, cells_[c].begin, transform, listed, taken);
    }
    absl::StatusOr<IndexTransform> narrowed =
        internal::Substitute(listed.domain(), listed.maps(), transform);
    // Every output of the part is one of the whole, so nothing else can fail.
    if (!narrowed.ok()) throw std::bad_alloc();
    transform = *std::move(narrowed);
    for (auto& [out, map] : taken) transform.internal_maps()[out] = std::move(map);
  }
  for (Dimension& dimension : transform.internal_dimensions())
    dimension.implicit_lower = dimension.implicit_upper = false;
  for (size_t c = 0; c < cells_.size(); ++c) {
    if (plan_->components[c].is_ordered)
      Crop(transform, std::countr_zero(plan_->components[c].inputs), cells_[c].begin,
           cells_[c].end);
  }
}

void Piece::internal_localize(IndexTransform& transform) const {
  RankVector<OutputMap>& maps = transform.internal_maps();
  for (const Component& component : plan_->components) {
    if (!component.mask_cells) continue;
    for (const int out : component.outputs) maps[out] = OutputMap::Constant(0);
  }
  internal_narrow(transform);
  for (size_t c = 0; c < cells_.size(); ++c) {
    const Component& component = plan_->components[c];
    if (!component.mask_cells) continue;
    const Index count = cells_[c].end - cells_[c].begin;
    const std::vector<OutputMap> outputs = component.mask_cells->Outputs(cells_[c].begin);
    for (size_t i = 0; i < outputs.size(); ++i) {
      OutputMap& map = maps[component.outputs[i]];
      map =
          OutputMap::Array(SliceSorted(outputs[i].array(), 0, count,
                                       std::countr_zero(component.inputs), transform.input_rank()),
                           outputs[i].offset(), outputs[i].stride());
      if (count == 1) internal::Normalize(map, false).IgnoreError();
    }
  }
  for (int out = 0; OutputMap& map : maps) {
    map.internal_offset() =
        MulAdd(map.offset(), -1, plan_->grid[out].Bounds(chunk_[out]).inclusive_min());
    ++out;
  }
}

absl::StatusOr<IndexTransform> Piece::ResultTransform() const {
  return internal::NoThrow([&] {
    absl::StatusOr<IndexTransform> part(std::in_place);
    part->internal_dimensions() = plan_->transform.domain().dimensions();
    for (int d = 0; d < part->input_rank(); ++d)
      part->internal_maps().push_back(OutputMap::Strided(d));
    internal_narrow(*part);
    return part;
  });
}

absl::StatusOr<IndexTransform> Piece::ChunkTransform() const {
  return internal::NoThrow([&] {
    absl::StatusOr<IndexTransform> part = plan_->transform;
    internal_localize(*part);
    return part;
  });
}

Plan::Iterator::Iterator(const internal::PlanState& plan) : done_(plan.transform.domain().empty()) {
  if (done_) return;
  piece_.plan_ = &plan;
  piece_.chunk_.resize(plan.grid.rank());
  piece_.cells_.resize(plan.components.size());
  for (int out = 0; out < plan.grid.rank(); ++out) {
    const OutputMap& map = plan.transform.maps()[out];
    if (map.is_constant()) piece_.chunk_[out] = plan.grid[out].ChunkOf(map.offset());
  }
  cursors_.reserve(plan.components.size());
  for (const Component& component : plan.components) {
    cursors_.emplace_back(plan.transform, plan.grid, component);
    Seek(cursors_.size() - 1, 0);
  }
}

Plan::Iterator::Iterator(Iterator&&) noexcept = default;
Plan::Iterator& Plan::Iterator::operator=(Iterator&&) noexcept = default;
Plan::Iterator::~Iterator() = default;

void Plan::Iterator::Seek(size_t component, Index begin) {
  cursors_[component].Seek(begin, piece_.chunk_.data());
  piece_.cells_[component] = {begin, cursors_[component].end()};
}

Plan::Iterator& Plan::Iterator::operator++() {
  for (size_t c = cursors_.size(); c-- > 0;) {
    const bool wraps = cursors_[c].end() == piece_.plan_->components[c].size;
    if (wraps && (c == 0 || cursors_[c].begin() == 0)) continue;
    Seek(c, wraps ? 0 : cursors_[c].end());
    if (!wraps) return *this;
  }
  done_ = true;
  return *this;
}

RangeResult<Plan> Plan::Create(IndexTransform transform, ChunkGrid grid) {
  IXFORM_RETURN_IF_ERROR(internal::CheckOnGrid(transform, grid));
  return internal::NoThrow([&]() -> absl::StatusOr<Plan> {
    auto state = std::make_shared<internal::PlanState>(std::move(transform), std::move(grid));
    if (!state->transform.domain().empty())
      state->components = internal::FindComponents(state->transform);
    for (Component& component : state->components) {
      if (component.is_ordered) continue;
      if (!internal::MaskCells::Partition(state->transform, state->grid, component))
        internal::SortByChunk(state->transform, state->grid, component);
    }
    return Plan(std::move(state));
  });
}

Index Plan::CountPieces() const {
  Index count = state_->transform.domain().empty() ? 0 : 1;
  for (const Component& component : state_->components) {
    count *= component.is_ordered
                 ? internal::SumCells(state_->transform, state_->grid, component).count
                 : static_cast<Index>(component.cell_ends.size());
  }
  return count;
}

Index Plan::CountChunkElements() const {
  const auto& [transform, grid, components] = *state_;
  if (transform.domain().empty()) return 0;
  RankVector<Index> factors;
  for (int out = 0; out < grid.rank(); ++out) {
    const OutputMap& map = transform.maps()[out];
    if (map.is_constant())
      factors.push_back(grid[out].Bounds(grid[out].ChunkOf(map.offset())).size());
  }
  for (const Component& component : components)
    factors.push_back(internal::SumCells(transform, grid, component).volume);
  return internal::SaturatingProduct(factors);
}

}  // namespace ixform
