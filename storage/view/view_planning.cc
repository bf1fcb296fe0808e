// What a view can say about its chunks without reading them.

#include <algorithm>
#include <limits>
#include <set>

#include "ixform/resolve/internal/cuts.h"
#include "ixform/storage/view.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::Leaves;

void AddTo(Index& total, Index more) {
  if (__builtin_add_overflow(total, more, &total)) total = std::numeric_limits<Index>::max();
}

// The chunks that any of the transfers touches.
absl::StatusOr<std::set<RankVector<Index>>> TouchedChunks(absl::Span<const Transfer> transfers,
                                                          const ChunkGrid& grid) {
  std::set<RankVector<Index>> chunks;
  for (const Transfer& transfer : transfers) {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, grid));
    for (const Piece& piece : plan) chunks.emplace(piece.chunk().begin(), piece.chunk().end());
  }
  return chunks;
}

absl::StatusOr<Cost> CostOf(absl::Span<const Transfer> transfers, const ChunkLayout& layout,
                            Index item_size) {
  if (transfers.size() == 1) return EstimateCost(transfers[0].source, layout, item_size);
  IXFORM_ASSIGN_OR_RETURN(const auto chunks, TouchedChunks(transfers, layout.chunks));
  Cost cost{.chunks_touched = std::ssize(chunks)};
  for (const RankVector<Index>& chunk : chunks)
    AddTo(cost.bytes_decoded,
          internal::SaturatingProduct(layout.chunks.ChunkShape(chunk), item_size));
  if (layout.shards) {
    IXFORM_ASSIGN_OR_RETURN(const auto shards, TouchedChunks(transfers, *layout.shards));
    cost.shards_touched = std::ssize(shards);
  }
  return cost;
}

// A part of the view that lies in one chunked source, and so limits where the view can be cut.
struct Part {
  const Transfer* transfer;
  const ChunkGrid* grid;
  std::vector<internal::Component> components;
  RankVector<IndexInterval> span;  // Positions in the view, counted from its origin.
  uint32_t uncuttable = 0;         // A bit for each dimension.
};

absl::StatusOr<Part> MakePart(const Transfer& transfer, const ChunkGrid& grid,
                              const IndexDomain& domain) {
  Part part{&transfer, &grid, internal::FindComponents(transfer.source)};
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, transfer.memory.transform.OutputBox());
  for (int d = 0; d < domain.rank(); ++d) {
    const Index origin = domain[d].interval.inclusive_min();
    part.span.push_back(
        {{}, box[d].interval.inclusive_min() - origin, box[d].interval.exclusive_max() - origin});
    if (!transfer.memory.transform.maps()[d].is_strided()) part.uncuttable |= uint32_t{1} << d;
  }
  return part;
}

bool SameAlong(const Part& a, const Part& b, int d) {
  const IndexTransform& x = a.transfer->source;
  const IndexTransform& y = b.transfer->source;
  const auto only_along = [d](const IndexTransform& transform) {
    RankVector<OutputMap> maps = transform.maps();
    RankVector<Dimension> dimensions(transform.input_rank(), Dimension{IndexInterval({}, 0, 1)});
    dimensions[d] = transform.domain()[d];
    for (OutputMap& map : maps) {
      if (internal::InputMask(map) != uint32_t{1} << d) map = OutputMap();
    }
    return IndexTransform({}, IndexDomain({}, std::move(dimensions)), std::move(maps));
  };
  return a.span[d] == b.span[d] && a.uncuttable == b.uncuttable && only_along(x) == only_along(y);
}

// Whether the boxes of chunks that the parts span come one after another along some dimension.
absl::StatusOr<bool> ShareNoChunk(absl::Span<const Part> parts) {
  const ChunkGrid& grid = *parts[0].grid;
  std::vector<std::vector<std::pair<Index, Index>>> ranges(grid.rank());
  for (const Part& part : parts) {
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, part.transfer->source.OutputBox());
    for (int d = 0; d < grid.rank(); ++d) {
      ranges[d].emplace_back(grid[d].ChunkOf(box[d].interval.inclusive_min()),
                             grid[d].ChunkOf(box[d].interval.inclusive_max()));
    }
  }
  return std::ranges::any_of(ranges, [](auto& along) {
    std::ranges::sort(along);
    return std::ranges::adjacent_find(along, [](auto a, auto b) { return a.second >= b.first; }) ==
           along.end();
  });
}

// Parts that may share chunks stay in one block, along each dimension where they differ.
absl::Status KeepSharersTogether(absl::Span<Part> parts, int rank) {
  if (parts.size() < 2) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const bool apart, ShareNoChunk(parts));
  uint32_t differing = 0;
  for (int d = 0; d < rank && !apart; ++d) {
    if (std::ranges::all_of(parts, [&](const Part& part) { return SameAlong(parts[0], part, d); }))
      continue;
    for (const Part& part : parts) parts[0].span[d] = Hull(parts[0].span[d], part.span[d]);
    differing |= uint32_t{1} << d;
  }
  parts[0].uncuttable |= differing;
  return absl::OkStatus();
}

Index NextCut(absl::Span<const Part> parts, int d, Index position) {
  for (Index before = -1; before != position;) {
    before = position;
    for (const Part& part : parts) {
      const Index start = part.span[d].inclusive_min();
      if (position <= start || position >= part.span[d].exclusive_max()) continue;
      position = (part.uncuttable >> d & 1) != 0
                     ? part.span[d].exclusive_max()
                     : start + internal::NextCut(part.transfer->source, *part.grid, part.components,
                                                 d, position - start);
    }
  }
  return position;
}

}  // namespace

absl::StatusOr<Cost> View::Explain() const {
  return internal::NoThrow([&]() -> absl::StatusOr<Cost> {
    IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Leaves::Of(*this));
    Cost total{.bytes_selected = internal::SaturatingProduct(shape(), dtype().item_size())};
    for (const auto& [source, transfers] : leaves.all()) {
      const std::optional<ChunkLayout>& layout = source->info().layout;
      if (!layout) continue;
      IXFORM_ASSIGN_OR_RETURN(const Cost cost, CostOf(transfers, *layout, dtype().item_size()));
      AddTo(total.chunks_touched, cost.chunks_touched);
      AddTo(total.shards_touched, cost.shards_touched);
      AddTo(total.bytes_decoded, cost.bytes_decoded);
    }
    return total;
  });
}

absl::StatusOr<BlockSizes> View::Split(Index count, SplitUnit unit) const {
  return internal::NoThrow([&]() -> absl::StatusOr<BlockSizes> {
    IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Leaves::Of(*this));
    std::vector<Part> parts;
    for (const auto& [source, transfers] : leaves.all()) {
      const std::optional<ChunkLayout>& layout = source->info().layout;
      if (!layout) continue;
      for (const Transfer& transfer : transfers) {
        IXFORM_ASSIGN_OR_RETURN(
            Part part,
            MakePart(transfer, unit == SplitUnit::kShards ? layout->objects() : layout->chunks,
                     domain()));
        parts.push_back(std::move(part));
      }
      IXFORM_RETURN_IF_ERROR(
          KeepSharersTogether(absl::MakeSpan(parts).last(transfers.size()), rank()));
    }
    return internal::ChooseCuts(shape(), count,
                                [&](int d, Index position) { return NextCut(parts, d, position); });
  });
}

}  // namespace ixform
