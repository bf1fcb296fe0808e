#include "ixform/storage/view/cuts.h"

#include <algorithm>
#include <bit>
#include <map>

#include "ixform/resolve/internal/cuts.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Past this many, neighbouring layers of chunks are listed as one.
constexpr Index kMostLayers = Index{1} << 16;

const ChunkGrid& GridOf(const ChunkLayout& layout, SplitUnit unit) {
  return unit == SplitUnit::kShards ? layout.objects() : layout.chunks;
}

// The box of the view's indices that depend on what `transform` places in `sink`, or in the view.
absl::StatusOr<IndexDomain> BoxInView(IndexTransform transform, const Sink* sink) {
  for (; sink != nullptr; sink = sink->target().internal_sink.get()) {
    if (!sink->factors().empty()) {
      IXFORM_ASSIGN_OR_RETURN(IndexDomain box, transform.OutputBox());
      for (int d = 0; d < box.rank(); ++d) {
        IndexInterval& interval = box.internal_dimensions()[d].interval;
        interval = {{},
                    interval.inclusive_min() / sink->factors()[d],
                    interval.inclusive_max() / sink->factors()[d] + 1};
      }
      transform = IndexTransform::Identity(std::move(box));
    }
    IXFORM_ASSIGN_OR_RETURN(
        transform, Substitute(transform.domain(), transform.maps(), sink->target().transform));
  }
  return transform.OutputBox();
}

// For each layer of chunks along `out` that the transfers touch, the box that it covers in the
// view.
absl::StatusOr<std::map<Index, IndexDomain>> ListLayers(absl::Span<const Transfer> transfers,
                                                        const ChunkGrid& grid, int out) {
  const auto plan_along = [&](const Transfer& transfer, const GridAxis& axis) {
    return Plan::Create(IndexTransform({}, transfer.source.domain(), {transfer.source.maps()[out]}),
                        ChunkGrid({axis}));
  };
  GridAxis axis = grid[out];
  if (axis.regular_size() != 0) {
    Wide count = 0;
    for (const Transfer& transfer : transfers) {
      IXFORM_ASSIGN_OR_RETURN(const Plan plan, plan_along(transfer, axis));
      count += plan.CountPieces();
    }
    const Wide size = axis.regular_size() * CeilDiv<Wide>(count, kMostLayers);
    IXFORM_ASSIGN_OR_RETURN(
        axis, GridAxis::Regular(static_cast<Index>(std::min<Wide>(size, kMaxFiniteIndex))));
  }
  std::map<Index, IndexDomain> layers;
  for (const Transfer& transfer : transfers) {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, plan_along(transfer, axis));
    for (const Piece& piece : plan) {
      IndexTransform placed = transfer.memory.transform;
      piece.internal_narrow(placed);
      IXFORM_ASSIGN_OR_RETURN(const IndexDomain box,
                              BoxInView(std::move(placed), transfer.memory.internal_sink.get()));
      IndexDomain& layer = layers.try_emplace(piece.chunk()[0], box).first->second;
      IXFORM_ASSIGN_OR_RETURN(layer, Hull(layer, box));
    }
  }
  return layers;
}

std::vector<IndexInterval> MergeOverlapping(std::vector<IndexInterval> stretches) {
  std::ranges::sort(stretches, {}, &IndexInterval::inclusive_min);
  std::vector<IndexInterval> merged;
  for (const IndexInterval stretch : stretches) {
    if (!merged.empty() && stretch.inclusive_min() < merged.back().exclusive_max()) {
      merged.back() = Hull(merged.back(), stretch);
    } else {
      merged.push_back(stretch);
    }
  }
  return merged;
}

Index LeaveStretch(const std::vector<IndexInterval>& stretches, Index index) {
  const auto next = std::ranges::upper_bound(stretches, index, {}, &IndexInterval::exclusive_max);
  return next != stretches.end() && next->inclusive_min() < index ? next->exclusive_max() : index;
}

// How many of a transfer's own positions along each dimension one chunk holds, or 0 if unknown.
absl::StatusOr<RankVector<Index>> ChunkShapeIn(const IndexTransform& selection,
                                               const ChunkGrid& grid) {
  IXFORM_ASSIGN_OR_RETURN(const RankVector<Index> point, selection(selection.domain().origin()));
  RankVector<Index> sizes(selection.input_rank(), 0);
  for (int out = 0; out < grid.rank(); ++out) {
    const OutputMap& map = selection.maps()[out];
    const GridAxis& axis = grid[out];
    const Index size = std::min(axis.Bounds(axis.ChunkOf(point[out])).size(), axis.extent().size());
    const Wide step = map.is_strided() ? map.stride() : 1;
    for (int d = 0; d < selection.input_rank(); ++d) {
      if (map.DependsOn(d))
        sizes[d] = static_cast<Index>(CeilDiv<Wide>(size, step < 0 ? -step : step));
    }
  }
  return sizes;
}

}  // namespace

absl::StatusOr<Cuts> Cuts::Of(const View& view, SplitUnit unit) {
  IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Leaves::Of(view));
  Cuts cuts;
  cuts.origin_ = view.domain().origin();
  for (const auto& [source, transfers] : leaves.all()) {
    if (!source->info().layout) continue;
    const ChunkGrid& grid = GridOf(*source->info().layout, unit);
    if (transfers.size() == 1) {
      IXFORM_ASSIGN_OR_RETURN(const bool walks, cuts.TryWalking(transfers[0], grid));
      if (walks) continue;
    }
    IXFORM_RETURN_IF_ERROR(cuts.List(transfers, grid));
  }
  return cuts;
}

absl::StatusOr<bool> Cuts::TryWalking(const Transfer& transfer, const ChunkGrid& grid) {
  IndexTransform placed = transfer.memory.transform;
  for (const Sink* sink = transfer.memory.internal_sink.get(); sink != nullptr;
       sink = sink->target().internal_sink.get()) {
    if (!sink->factors().empty()) return false;
    IXFORM_ASSIGN_OR_RETURN(placed,
                            Substitute(placed.domain(), placed.maps(), sink->target().transform));
  }
  Walked part{transfer.source, &grid, FindComponents(transfer.source)};
  for (const Component& component : part.components) {
    // Rolls and windows are in no order as a whole, but may have stretches that are.
    const OutputMap& map = transfer.source.maps()[component.outputs[0]];
    if (!component.is_ordered && component.outputs.size() == 1 && map.array().is_run_encoded())
      return false;
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, placed.OutputBox());
  for (int d = 0; d < box.rank(); ++d) {
    const IndexInterval interval = box[d].interval;
    part.span.push_back(
        {{}, interval.inclusive_min() - origin_[d], interval.exclusive_max() - origin_[d]});
    const OutputMap& map = placed.maps()[d];
    if (!map.is_strided()) {
      part.uncuttable |= uint32_t{1} << d;
    } else if (map.input_dimension() != d || map.stride() != 1) {
      return false;
    }
  }
  walked_.push_back(std::move(part));
  return true;
}

absl::Status Cuts::List(absl::Span<const Transfer> transfers, const ChunkGrid& grid) {
  Listed listed(origin_.size());
  for (int out = 0; out < grid.rank(); ++out) {
    IXFORM_ASSIGN_OR_RETURN(const auto layers, ListLayers(transfers, grid, out));
    for (int d = 0; d < std::ssize(listed); ++d) {
      Stretches stretches;
      for (const auto& [number, box] : layers) stretches.push_back(box[d].interval);
      listed[d].push_back(MergeOverlapping(std::move(stretches)));
    }
  }
  // An array of rank 0 has no layers, and its one element is not worth keeping together.
  if (grid.rank() > 0) listed_.push_back(std::move(listed));
  return absl::OkStatus();
}

Index Cuts::Next(int d, Index position) const {
  for (Index before = -1; before != position;) {
    before = position;
    for (const Walked& part : walked_) {
      const Index start = part.span[d].inclusive_min();
      if (position <= start || position >= part.span[d].exclusive_max()) continue;
      position =
          (part.uncuttable >> d & 1) != 0
              ? part.span[d].exclusive_max()
              : start + NextCut(part.selection, *part.grid, part.components, d, position - start);
    }
    for (const Listed& listed : listed_) {
      Index nearest = kInfIndex;
      for (const Stretches& stretches : listed[d])
        nearest = std::min(nearest, LeaveStretch(stretches, origin_[d] + position));
      position = nearest - origin_[d];
    }
  }
  return position;
}

absl::StatusOr<RankVector<Index>> TypicalChunkShape(const View& view, SplitUnit unit) {
  const RankVector<Index> shape = view.shape();
  // Two positions are enough to show which dimensions an index array depends on.
  std::vector<Term> middle;
  middle.reserve(shape.size());
  for (const Index size : shape) middle.emplace_back(Slice((size - 1) / 2, (size - 1) / 2 + 2));
  IXFORM_ASSIGN_OR_RETURN(const View sample,
                          view.Select(Selection().Then(Selection::Mode::kNumPy, middle)));
  IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Leaves::Of(sample));
  RankVector<Index> typical(shape.size(), 1);
  for (const auto& [source, transfers] : leaves.all()) {
    if (!source->info().layout) continue;
    IXFORM_ASSIGN_OR_RETURN(
        RankVector<Index> sizes,
        ChunkShapeIn(transfers[0].source, GridOf(*source->info().layout, unit)));
    for (const Placement* placed = &transfers[0].memory;;
         placed = &placed->internal_sink->target()) {
      const Sink* sink = placed->internal_sink.get();
      RankVector<Index> above;
      for (const OutputMap& map : placed->transform.maps()) {
        const uint32_t inputs = InputMask(map);
        Index size = inputs != 0 ? sizes[std::countr_zero(inputs)] : 0;
        if (sink != nullptr && !sink->factors().empty())
          size = CeilDiv(size, sink->factors()[above.size()]);
        above.push_back(size);
      }
      sizes = std::move(above);
      if (sink == nullptr) break;
    }
    for (size_t d = 0; d < shape.size(); ++d)
      typical[d] = std::max(typical[d], std::min(sizes[d], shape[d]));
  }
  return typical;
}

Index RoomAlong(RankVector<Index> sizes, size_t d, Index most) {
  sizes[d] = 1;
  return most / std::max<Index>(SaturatingProduct(sizes), 1);
}

RankVector<Index> ShrinkToFit(RankVector<Index> sizes, Index most, IndexSpan least) {
  for (size_t d = 0; d < sizes.size(); ++d)
    sizes[d] =
        std::min(sizes[d], std::max(least.empty() ? 1 : least[d], RoomAlong(sizes, d, most)));
  return sizes;
}

RankVector<Index> GrowToFit(RankVector<Index> sizes, IndexSpan shape, Index most) {
  for (size_t d = sizes.size(); d-- > 0;) {
    const Index room = std::max(RoomAlong(sizes, d, most), sizes[d]);
    sizes[d] = room >= shape[d] ? shape[d] : room / sizes[d] * sizes[d];
  }
  return sizes;
}

}  // namespace ixform::internal
