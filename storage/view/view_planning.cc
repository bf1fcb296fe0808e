// What a view can say about its chunks without reading them.

#include <algorithm>
#include <iterator>
#include <limits>
#include <set>

#include "ixform/resolve/internal/cuts.h"
#include "ixform/storage/view.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::Leaves;
using internal::SaturatingProduct;

// The chunks that any of several transfers touches.
struct Touched {
  Index count = 0;
  Index elements = 0;
};

// Chunk numbers along each dimension.
using ChunkBox = RankVector<IndexInterval>;

void AddTo(Index& total, Index more) {
  if (__builtin_add_overflow(total, more, &total)) total = std::numeric_limits<Index>::max();
}

// Measures the union of boxes, from dimension d on, a slab between two of their faces at a time.
Touched MeasureUnion(const std::vector<const ChunkBox*>& boxes, const ChunkGrid& grid, int d) {
  if (boxes.empty()) return {};
  if (d == grid.rank()) return {1, 1};
  std::set<Index> faces;
  for (const ChunkBox* box : boxes)
    faces.insert({(*box)[d].inclusive_min(), (*box)[d].exclusive_max()});
  Touched total;
  for (auto low = faces.begin(), high = std::next(low); high != faces.end(); low = high++) {
    std::vector<const ChunkBox*> inside;
    std::ranges::copy_if(boxes, std::back_inserter(inside),
                         [&](const ChunkBox* box) { return (*box)[d].Contains(*low); });
    const Touched slab = MeasureUnion(inside, grid, d + 1);
    const Index length =
        grid[d].Bounds(*high - 1).exclusive_max() - grid[d].Bounds(*low).inclusive_min();
    AddTo(total.count, SaturatingProduct({slab.count, *high - *low}));
    AddTo(total.elements, SaturatingProduct({slab.elements, length}));
  }
  return total;
}

absl::StatusOr<Touched> CountTouched(absl::Span<const Transfer> transfers, const ChunkGrid& grid) {
  // A plan that fills a large box of chunks is counted without a visit to each.
  constexpr Index kWorthABox = 1024;
  std::vector<ChunkBox> boxes;
  std::set<RankVector<Index>> singles;
  for (const Transfer& transfer : transfers) {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, grid));
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain reached, transfer.source.OutputBox());
    ChunkBox box;
    Index count = 1;
    for (int d = 0; d < grid.rank(); ++d) {
      box.push_back({{},
                     grid[d].ChunkOf(reached[d].interval.inclusive_min()),
                     grid[d].ChunkOf(reached[d].interval.inclusive_max()) + 1});
      count = SaturatingProduct({count, box[d].size()});
    }
    if (count >= kWorthABox && plan.CountPieces() == count) {
      boxes.push_back(std::move(box));
      continue;
    }
    for (const Piece& piece : plan) singles.emplace(piece.chunk().begin(), piece.chunk().end());
  }
  std::vector<const ChunkBox*> all;
  all.reserve(boxes.size());
  for (const ChunkBox& box : boxes) all.push_back(&box);
  Touched total = MeasureUnion(all, grid, 0);
  for (const RankVector<Index>& chunk : singles) {
    const auto holds_chunk = [&](const ChunkBox& box) {
      return std::ranges::equal(box, chunk, [](IndexInterval a, Index b) { return a.Contains(b); });
    };
    if (std::ranges::any_of(boxes, holds_chunk)) continue;
    AddTo(total.count, 1);
    AddTo(total.elements, SaturatingProduct(grid.ChunkShape(chunk)));
  }
  return total;
}

absl::StatusOr<Cost> CostOf(absl::Span<const Transfer> transfers, const ChunkLayout& layout,
                            Index item_size) {
  if (transfers.size() == 1) return EstimateCost(transfers[0].source, layout, item_size);
  IXFORM_ASSIGN_OR_RETURN(const Touched chunks, CountTouched(transfers, layout.chunks));
  Cost cost{.chunks_touched = chunks.count,
            .bytes_decoded = SaturatingProduct({chunks.elements, item_size})};
  if (layout.shards) {
    IXFORM_ASSIGN_OR_RETURN(const Touched shards, CountTouched(transfers, *layout.shards));
    cost.shards_touched = shards.count;
  }
  return cost;
}

}  // namespace

absl::StatusOr<Cost> View::Explain() const {
  return internal::NoThrow([&]() -> absl::StatusOr<Cost> {
    IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, Leaves::Of(*this));
    Cost total{.bytes_selected = SaturatingProduct(shape(), dtype().item_size())};
    for (const auto& [source, transfers] : leaves.all()) {
      const SourceInfo& stored = source->info();
      if (!stored.layout) continue;
      IXFORM_ASSIGN_OR_RETURN(const Cost cost,
                              CostOf(transfers, *stored.layout, stored.dtype.item_size()));
      AddTo(total.chunks_touched, cost.chunks_touched);
      AddTo(total.shards_touched, cost.shards_touched);
      AddTo(total.bytes_decoded, cost.bytes_decoded);
    }
    return total;
  });
}

absl::StatusOr<BlockSizes> View::Split(Whole<Index> count, SplitUnit unit) const {
  return internal::NoThrow([&]() -> absl::StatusOr<BlockSizes> {
    IXFORM_ASSIGN_OR_RETURN(const internal::Cuts cuts, internal::Cuts::Of(*this, unit));
    return internal::ChooseCuts(shape(), count,
                                [&](int d, Index position) { return cuts.Next(d, position); });
  });
}

}  // namespace ixform
